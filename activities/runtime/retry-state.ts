import { Context } from '@temporalio/activity';

/** An activity keeps this in its heartbeat details, which Temporal passes to the next attempt. */
export interface RetryState {
  failures: number;
  reason?: string;
  /** Attempts that ended before any reply, for whatever reason, and so cost little. */
  unanswered?: number;
  /** Attempts that a worker held back. */
  holds?: number;
}

export function savedRetryState(): RetryState {
  const {
    failures = 0,
    reason,
    unanswered,
    holds,
  } = (Context.current().info.heartbeatDetails ?? {}) as Partial<RetryState>;
  return { failures, reason, unanswered, holds };
}
