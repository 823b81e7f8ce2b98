import { workflowInfo } from '@temporalio/workflow';
import type { Definition } from '../../protocol/internal/definition';
import type { Conversation } from '../state/conversation';
import type { ReadOnly } from '../state/read-only';
import type { Turn } from '../state/turn';

/** One request to Claude and the calls in its reply. Every part of that work is given this. */
export interface Step {
  conversation: Conversation;
  definition: ReadOnly<Definition>;
  turn: Turn;
  /** Counted from 1 in each turn. */
  number: number;
}

/** Set for a sub-agent. An agent that a host's workflow runs has a parent too, but answers to nobody. */
export function parentIdOf({ state }: Conversation): string | undefined {
  return state.start.delegation && workflowInfo().parent?.workflowId;
}
