import { inspect } from 'node:util';
import { ApplicationFailure } from '@temporalio/common';
import { cutText } from '../../protocol/pages';
import type { WorkerState } from './worker-state';

const MAX_REASON_CHARS = 2000;

/** An error's message, without the stack trace that some errors include in it. */
export function describeError(error: unknown): string {
  const message = typeof error === 'object' && error !== null && 'message' in error ? error.message : error;
  const text = typeof message === 'string' ? message : message == null ? '' : inspect(message, { depth: 1 });
  const words = text.replace(/\n\s+at .*/g, '').trim();
  return cutText(
    words || (error instanceof Error ? `${error.name} with no message` : 'an error with no message'),
    MAX_REASON_CHARS,
  ).toWellFormed();
}

/** Doubles with each failure, and adds jitter so that many workers do not all retry at once. */
export function backoffMs(failures: number, firstMs: number, maxMs = 60_000): number {
  return Math.min(firstMs * 2 ** (failures - 1), maxMs) * (1 + Math.random() / 4);
}

/**
 * A failure that asks Temporal for another attempt after `delayMs`. Payload codecs do not encrypt a failure's message,
 * so a sealed worker puts the reason in the details.
 */
export function retryAfter(
  { sealed }: Pick<WorkerState, 'sealed'>,
  type: string,
  reason: string,
  delayMs: number,
): ApplicationFailure {
  const failure = ApplicationFailure.create({
    type,
    message: sealed ? "The reason is in the failure's details." : reason,
    details: sealed ? [reason] : [],
    nextRetryDelay: Math.max(Math.ceil(delayMs), 1),
    category: 'BENIGN',
  });
  failure.stack = '';
  return failure;
}
