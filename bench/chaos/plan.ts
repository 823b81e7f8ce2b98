// What every customer says, what Claude does about it, and which faults strike. All of it follows from the seed.
import { Random } from './random';

export const PROCESS_FAULTS = ['SIGKILL', 'SIGTERM', 'SIGSTOP', 'Temporal restart', 'deploy'] as const;
export const CLAUDE_FAULTS = ['429', '529', 'cut stream', 'silent stream'] as const;

export type ProcessFault = (typeof PROCESS_FAULTS)[number];
export type ClaudeFault = (typeof CLAUDE_FAULTS)[number];

/** Faults are dealt in rounds, so that one round has every kind. */
const PROCESS_ROUND: ProcessFault[] = ['SIGKILL', ...PROCESS_FAULTS];
export const FAULTS_IN_ROUND = PROCESS_ROUND.length * 3;

export interface Call {
  place: string;
  tool: 'lookUp' | 'charge' | 'refund' | 'helper';
  ms: number;
  chars: number;
  /** Throws at its first attempt. */
  flaky?: boolean;
  /** What the staff say, if the call is a refund. */
  verdict?: 'approved' | 'denied';
}

export interface Step {
  place: string;
  /** None in the step that answers. */
  calls: Call[];
}

export interface Message {
  place: string;
  /** Sent without waiting for the answer before it. */
  hasty: boolean;
  /** Sent a second time under the same id, as by a client that got no confirmation. */
  resent: boolean;
  /** Followed by an upgrade to the release that is then deployed. */
  upgrades: boolean;
}

export interface Conversation {
  id: string;
  messages: Message[];
}

export interface Plan {
  conversations: Conversation[];
  steps: Map<string, Step>;
  /** Each strikes once `after` conversations have begun. */
  processFaults: { kind: ProcessFault; after: number }[];
  /** Each strikes the first request for its step. */
  claudeFaults: Map<string, ClaudeFault>;
}

type Errand = 'chat' | 'parallel' | 'charge' | 'approve' | 'deny' | 'delegate' | 'delegate refund' | 'bulk';

/** Dealt in rounds too. */
const ERRANDS: Errand[] = [
  ...(['chat', 'parallel', 'charge'] as const).flatMap((errand) => [errand, errand, errand]),
  'charge',
  'approve',
  'approve',
  'deny',
  'delegate',
  'delegate refund',
  'bulk',
];

export function makePlan(seed: string, size: { conversations: number; faults: number }): Plan {
  const random = new Random(seed);
  const steps = new Map<string, Step>();
  const errands = dealer(random, ERRANDS);

  const conversations = Array.from({ length: size.conversations }, (_, index): Conversation => {
    const id = `customer-${index + 1}`;
    const messages = Array.from({ length: random.between(2, 3) }, (_, number): Message => {
      const place = `${id}/m${number + 1}`;
      for (const step of stepsOf(random, place, errands())) steps.set(step.place, step);
      return { place, hasty: random.oneIn(3), resent: random.oneIn(3), upgrades: random.oneIn(5) };
    });
    return { id, messages };
  });

  const [nextProcessFault, nextClaudeFault] = [dealer(random, PROCESS_ROUND), dealer(random, CLAUDE_FAULTS)];
  const count = Math.ceil(size.faults / 3);
  const processFaults = Array.from({ length: count }, (_, index) => ({
    kind: nextProcessFault(),
    after: Math.ceil(((index + 1) * size.conversations) / (count + 1)),
  }));
  const struck = random.shuffled([...steps.keys()]).slice(0, size.faults - count);
  const claudeFaults = new Map(struck.map((place) => [place, nextClaudeFault()]));
  return { conversations, steps, processFaults, claudeFaults };
}

export function callsOf({ steps }: Plan): Call[] {
  return [...steps.values()].flatMap(({ calls }) => calls);
}

function dealer<T>(random: Random, round: readonly T[]): () => T {
  const deck: T[] = [];
  return () => {
    if (deck.length === 0) deck.push(...random.shuffled(round));
    return deck.pop() as T;
  };
}

/** The steps that answer a message or a sub-agent's task, with those of its own sub-agents. */
function stepsOf(random: Random, task: string, errand: Errand): Step[] {
  const steps = [...rounds(random, errand), []].map((calls, index): Step => {
    const place = `${task}/s${index + 1}`;
    return { place, calls: calls.map((call, number) => ({ ...call, place: `${place}/c${number + 1}` })) };
  });
  const delegated = steps.flatMap(({ calls }) => calls).filter(({ tool }) => tool === 'helper');
  return [
    ...steps,
    ...delegated.flatMap(({ place }) => stepsOf(random, place, errand === 'delegate' ? 'charge' : 'approve')),
  ];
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
      return [];
    case 'parallel':
      return [[lookUp(), lookUp(), lookUp()], [lookUp()]];
    case 'charge':
      return [[lookUp(), call('charge', { ms: random.between(600, 1200) })]];
    case 'approve':
    case 'deny':
      return [[lookUp(), call('refund', { verdict: errand === 'approve' ? 'approved' : 'denied' })]];
    case 'delegate':
    case 'delegate refund':
      return [[call('helper'), lookUp()]];
    case 'bulk':
      // Too much for one payload, so that the rollovers after it need a carrier.
      return [[1, 2, 3].map(() => call('lookUp', { chars: 80_000 }))];
  }
}
