import { inspect } from 'node:util';
import { ApplicationFailure } from '@temporalio/common';
import { cutText } from '../../protocol/pages';
import type { Host } from './worker-state';

const MAX_REASON_CHARS = 2000;

/** An error's own words, without the stack that some errors carry in their message. */
export function describeError(error: unknown): string {
  const message = typeof error === 'object' && error !== null && 'message' in error ? error.message : error;
  const text = typeof message === 'string' ? message : message == null ? '' : inspect(message, { depth: 1 });
  const words = text.replace(/\n\s+at .*/g, '').trim();
  return cutText(
    words || (error instanceof Error ? `${error.name} with no message` : 'an error with no message'),
    MAX_REASON_CHARS,
  ).toWellFormed();
}

/** Doubles with each failure, and is spread so that a fleet does not come back all at once. */
export function backoffMs(failures: number, firstMs: number, maxMs = 60_000): number {
  return Math.min(firstMs * 2 ** (failures - 1), maxMs) * (1 + Math.random() / 4);
}

/** Asks Temporal for another attempt. Codecs do not cover a failure's message, so under one it holds no reason. */
export function retryAfter(
  { sealed }: Pick<Host, 'sealed'>,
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
