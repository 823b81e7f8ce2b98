import { inspect } from 'node:util';
import { ApplicationFailure } from '@temporalio/common';
import { cutText } from '../../protocol/pages';
import type { WorkerState } from './worker-state';

const MAX_REASON_CHARS = 2000;
const MAX_CAUSES = 10;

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

/** Like `describeError`, followed by what the error's causes add. Node's `fetch`, for one, says only "fetch failed". */
export function describeWithCauses(error: unknown): string {
  let text = '';
  let count = 0;
  const add = (item: unknown, separator: string): void => {
    if (count++ > MAX_CAUSES) return;
    const { message, code, cause, errors } = Object(item) as Record<string, unknown>;
    // A cause with no message is data, such as a request with its headers.
    const own = typeof item === 'string' || (typeof message === 'string' && message.trim()) ? describeError(item) : '';
    if (!text.includes(own)) text += (text && separator) + own;
    if (item !== error && own && typeof code === 'string' && !text.includes(code)) text += ` (${code})`;
    if (Array.isArray(errors)) errors.slice(0, MAX_CAUSES).forEach((each, index) => add(each, index ? '; ' : ': '));
    if (cause !== undefined) add(cause, ': ');
  };
  add(error, '');
  return describeError(text || error);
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
