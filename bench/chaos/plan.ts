// What every customer says, what Claude does about it, and which faults strike. All of it follows from the seed.
import { DRAFT_ERRANDS, ERRANDS, stepsOf, type AgentName, type Call, type Errand, type Step } from './errands';
import { planClaudeFaults, planProcessFaults, type ClaudeFault, type Strike } from './fault-plan';
import { parentOf, TENANTS } from './names';
import { Random } from './random';

export interface Message {
  place: string;
  /** Sent without waiting for the answer before it. */
  hasty: boolean;
  /** Sent a second time under the same id, as by a client that got no confirmation. */
  resent: boolean;
  /** Followed by an upgrade to the release that is then deployed. */
  upgrades: boolean;
  /** A web page posts it to `chatHandler` and reads the reply. The page may be reloaded meanwhile. */
  page?: 'stays' | 'reloads';
  /** Sent first under the same id, and rewound at its first call or once it can go no further. */
  draft?: { place: string; rewound: 'early' | 'late' };
  /** The code with which its turn must fail. */
  fails?: 'declined' | 'token_limit';
}

export interface Conversation {
  id: string;
  agent: AgentName;
  tenant?: string;
  /** It begins while 0.1.0 workers run, and its last message waits until they are gone. */
  veteran?: boolean;
  messages: Message[];
}

export interface Plan {
  conversations: Conversation[];
  steps: Map<string, Step>;
  processFaults: Strike[];
  /** Each strikes the first request for its step. */
  claudeFaults: Map<string, ClaudeFault>;
}

export interface Size {
  conversations: number;
  processFaults: number;
  claudeFaults: number;
  /** Begins with 0.1.0 workers, and with `VETERANS` more conversations for them. */
  upgrade: boolean;
}

export const VETERANS = 12;
const AGENTS: AgentName[] = ['shop', 'shop', 'desk', 'desk', 'desk', 'desk', 'night'];
const FAILURES: Partial<Record<Errand, Message['fails']>> = {
  rude: 'declined',
  spree: 'token_limit',
  'delegate spree': 'token_limit',
};

export function makePlan(seed: string, size: Size): Plan {
  const random = new Random(seed);
  const veterans = size.upgrade ? VETERANS : 0;
  const processFaults = planProcessFaults(random, size, veterans);
  const steps = new Map<string, Step>();
  const [nextAgent, nextTenant] = [random.dealer(AGENTS), random.dealer(TENANTS)];
  const nextPage = random.dealer(['stays', 'reloads', undefined, undefined, undefined] as const);
  const nextDraft = random.dealer(DRAFT_ERRANDS);
  const nextErrand = {
    shop: random.dealer(ERRANDS.shop),
    desk: random.dealer(ERRANDS.desk),
    night: random.dealer(ERRANDS.night),
  };

  /** Returns the agent that has the conversation afterwards. */
  function addSteps(task: string, errand: Errand, agent: string, optional: boolean): string {
    for (const step of stepsOf(random, task, errand)) {
      const isOwn = parentOf(step.place) === task;
      steps.set(step.place, { ...step, optional, agent: isOwn ? agent : undefined });
      if (step.calls.some(({ tool }) => tool === 'handOff')) agent = agent === 'desk' ? 'billing' : 'desk';
    }
    return agent;
  }

  const conversations = Array.from({ length: veterans + size.conversations }, (_, index): Conversation => {
    const id = `customer-${index + 1}`;
    const veteran = index < veterans;
    const agent = veteran ? 'shop' : nextAgent();
    const errands: Errand[] = Array.from({ length: agent === 'night' ? 2 : random.between(2, 3) }, nextErrand[agent]);
    // A SIGKILL waits for a charge to begin, so the conversation that begins with it makes one.
    if (processFaults.some(({ kind, after }) => kind === 'SIGKILL' && after === index)) errands.unshift('charge');

    let current: string = agent;
    const messages = errands.map((errand, number): Message => {
      const [place, fails] = [`${id}/m${number + 1}`, FAILURES[errand]];
      const rewound = random.oneIn(2) ? 'early' : 'late';
      const draft: Message['draft'] = errand === 'edit' ? { place: `${id}/d${number + 1}`, rewound } : undefined;
      if (draft) addSteps(draft.place, nextDraft(), current, true);
      current = addSteps(place, errand, current, fails !== undefined);
      const [hasty, resent, upgrades] = [random.oneIn(3), random.oneIn(3), random.oneIn(5)];
      return { place, hasty, resent, upgrades, page: veteran ? undefined : nextPage(), draft, fails };
    });
    return { id, agent, tenant: agent === 'shop' ? undefined : nextTenant(), veteran, messages };
  });

  const claudeFaults = planClaudeFaults(random, size.claudeFaults, conversations, [...steps.values()]);
  return { conversations, steps, processFaults, claudeFaults };
}

export function callsOf({ steps }: Pick<Plan, 'steps'>): Call[] {
  return [...steps.values()].flatMap(({ calls }) => calls);
}

/** A task's own steps, in order. */
export function stepsIn({ steps }: Pick<Plan, 'steps'>, task: string): Step[] {
  const own: Step[] = [];
  for (let step; (step = steps.get(`${task}/s${own.length + 1}`));) own.push(step);
  return own;
}

export function conversationAt({ conversations }: Pick<Plan, 'conversations'>, place: string): Conversation {
  return conversations.find(({ id }) => `${place}/`.startsWith(`${id}/`)) as Conversation;
}
