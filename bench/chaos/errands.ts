// What a message can lead to, as the steps that Claude takes.
import type { Random } from './random';

export const BUDGET_TOKENS = 400_000;
/** What the fake Claude charges for a request. The third of a spree's goes over the budget. */
export const TOKENS = { usual: 1000, spree: 160_000 };

export interface Call {
  place: string;
  tool: 'lookUp' | 'charge' | 'refund' | 'helper' | 'sign' | 'post' | 'wakeUp' | 'handOff';
  ms: number;
  chars: number;
  /** Throws at its first attempt. */
  flaky?: boolean;
  /** `wrapCall` refuses it. */
  forbidden?: boolean;
  /** What the staff say, if the call is a refund. */
  verdict?: 'approved' | 'denied';
  /** What Claude does in the task that the call starts, if it starts one. */
  errand?: Errand;
}

export interface Step {
  place: string;
  /** None in the step that answers. */
  calls: Call[];
  tokens: number;
  /** The agent whose prompt the request must have, if the plan decides that. */
  agent?: string;
  /** A budget or a rewind may end the turn before this step or its calls. */
  optional?: boolean;
}

const BASIC = ['chat', 'parallel', 'charge', 'approve', 'deny', 'delegate', 'delegate refund', 'bulk'] as const;

/** Each agent's errands are dealt in rounds of these. */
export const ERRANDS = {
  shop: [...BASIC, 'chat', 'parallel', 'charge', 'approve'],
  desk: [
    ...BASIC,
    'sign',
    'delegate signing',
    'post',
    'post',
    'wake up',
    'hand off',
    'hand off',
    'edit',
    'edit',
    'rude',
    'forbidden',
    'spree',
    'delegate spree',
  ],
  night: ['chat', 'charge'],
} as const;

export type AgentName = keyof typeof ERRANDS;
export type Errand = (typeof ERRANDS)[AgentName][number];

/** What a draft can have done when it is rewound. */
export const DRAFT_ERRANDS: Errand[] = ['parallel', 'approve', 'sign', 'post', 'hand off', 'delegate refund'];

/** The outcome of such a call starts a turn of its own. */
export function isInBackground({ tool }: Call): boolean {
  return tool === 'post' || tool === 'wakeUp';
}

/** The steps of a task, and then those of the tasks that its calls start. */
export function stepsOf(random: Random, task: string, errand: Errand): Step[] {
  if (errand === 'rude') return [];
  const tokens = errand === 'spree' ? TOKENS.spree : TOKENS.usual;
  const steps = [...rounds(random, errand), []].map((calls, index): Step => {
    const place = `${task}/s${index + 1}`;
    return { place, tokens, calls: calls.map((call, number) => ({ ...call, place: `${place}/c${number + 1}` })) };
  });
  const calls = steps.flatMap((step) => step.calls);
  return [...steps, ...calls.flatMap(({ place, errand }) => (errand ? stepsOf(random, place, errand) : []))];
}

function rounds(random: Random, errand: Errand): Omit<Call, 'place'>[][] {
  const call = (tool: Call['tool'], more?: Partial<Call>): Omit<Call, 'place'> => ({
    tool,
    ms: random.between(20, 600),
    chars: random.between(100, 6000),
    ...more,
  });
  const lookUp = (): Omit<Call, 'place'> => call('lookUp', { flaky: random.oneIn(12) });
  switch (errand) {
    case 'chat':
    case 'rude':
      return [];
    case 'parallel':
      return [[lookUp(), lookUp(), lookUp()], [lookUp()]];
    case 'charge':
    case 'edit':
      return [[lookUp(), call('charge', { ms: random.between(600, 1200) })]];
    case 'approve':
    case 'deny':
      return [[lookUp(), call('refund', { verdict: errand === 'approve' ? 'approved' : 'denied' })]];
    case 'delegate':
      return [[call('helper', { errand: 'charge' }), lookUp()]];
    case 'delegate refund':
      return [[call('helper', { errand: 'approve' }), lookUp()]];
    case 'delegate signing':
      return [[call('helper', { errand: 'sign' }), lookUp()]];
    case 'delegate spree':
      return [[call('helper', { errand: 'spree' }), call('helper', { errand: 'spree' })]];
    case 'bulk':
      // Too much for one payload, so that the rollovers after it need a carrier.
      return [[1, 2, 3].map(() => call('lookUp', { chars: 80_000 }))];
    case 'sign':
      return [[lookUp(), call('sign')]];
    case 'post':
      return [[call('post', { errand: 'charge' })], [lookUp()]];
    case 'wake up':
      return [[call('wakeUp', { errand: 'chat', ms: random.between(500, 4000) })]];
    case 'hand off':
      return [[lookUp(), call('handOff')], [lookUp()]];
    case 'forbidden':
      return [[lookUp(), call('lookUp', { forbidden: true })]];
    case 'spree':
      return [1, 2, 3, 4].map(() => [lookUp()]);
  }
}
