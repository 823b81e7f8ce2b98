// The phases of a conversation. They only move forward: open, closing, ending, closed, and any can be skipped.
import type { Problem } from '../../../protocol/public';

export type LifeCycle =
  | { phase: 'open' }
  /** A client has closed it. It takes no more messages, and ends once the queued ones are answered. */
  | { phase: 'closing' }
  /** It ends as soon as no turn runs, and queued messages fail with `problem`. */
  | { phase: 'ending'; cause: 'failure' | 'cancellation'; problem: Problem; closeRequested: boolean }
  | { phase: 'closed' };

const CANCELLED: Problem = { code: 'closed', message: 'The conversation was cancelled.' };

export function afterClose(now: LifeCycle): LifeCycle {
  if (now.phase === 'open') return { phase: 'closing' };
  return now.phase === 'ending' ? { ...now, closeRequested: true } : now;
}

/** The first problem is the one that is reported. */
export function afterFailure(now: LifeCycle, problem: Problem): LifeCycle {
  if (now.phase === 'ending' || now.phase === 'closed') return now;
  return { phase: 'ending', cause: 'failure', problem, closeRequested: now.phase === 'closing' };
}

export function afterCancellation(now: LifeCycle): LifeCycle {
  const ending = afterFailure(now, CANCELLED);
  return ending.phase === 'ending' ? { ...ending, cause: 'cancellation' } : ending;
}

export function isCancelled(now: LifeCycle): boolean {
  return now.phase === 'ending' && now.cause === 'cancellation';
}

/** Whether a client has asked to close. `close()` waits until the memo says so. */
export function isClosing(now: LifeCycle): boolean {
  return now.phase === 'ending' ? now.closeRequested : now.phase === 'closing';
}
