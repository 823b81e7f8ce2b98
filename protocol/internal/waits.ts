// Calls that wait: for a person's decision, an outside result, a timer or a child workflow.
import type { Approval, Decision, DecisionInput, Reject, Resolve, Waiting } from '../public';
import type { Finished } from './activities';

export interface ApprovalRequest {
  approval: Approval;
  /** The agent that made the call, then each of its callers up to the one that has the request now. */
  agents: string[];
  /** The first of them whose pinned definition has `onApprovalRequest`. */
  hookOwner?: string;
}

export interface ResultRequest {
  waiting: Waiting;
  maxChars: number;
  /** A parent takes only a request that has this field. */
  approval: true;
}

export type WaitRequest = ApprovalRequest | ResultRequest;

/** What someone says of a waiting call. */
export type Answer =
  | ({ type: 'approve' | 'deny' } & DecisionInput)
  | ({ type: 'resolve' } & Resolve)
  | ({ type: 'reject' } & Reject)
  | ({ type: 'edit'; input: unknown } & DecisionInput)
  /** From the workflow that made the call: its `run` has failed, or its child workflow has ended. */
  | ({ type: 'finish'; id: string } & Finished);

/** How a wait for a result ended. */
export type Settlement = { id: string } & (
  ({ verdict: 'resolved' | 'rejected' } & Finished) | { verdict: 'expired' } | { verdict: 'withdrawn' }
);

/** How any wait ended. A parent sends an edited approval down as `edited`, so that it can never pass for a plain one. */
export type Verdict = Decision | Settlement | (Omit<Decision, 'verdict'> & { verdict: 'edited' });

/** For `harness.advance`. Its argument is a number of milliseconds. */
export const ADVANCE_UPDATE = 'advance';

export function idOf(request: WaitRequest): string {
  return ('waiting' in request ? request.waiting : request.approval).id;
}
