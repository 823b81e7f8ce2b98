// Schemas for the kinds of value that many options take.
import type { Duration as TemporalDuration } from '@temporalio/common';
import ms from 'ms';
import { z } from 'zod';
import type { Channel } from '../protocol/channel';
import type { Store } from '../protocol/store';

/** Milliseconds, or text such as `'10s'` or `'7 days'`. */
export type Duration = TemporalDuration;

const POSITIVE_DURATION = "must be a positive duration such as '30s' or '7 days'";

/** Any value for which `holds` is true. It is passed on as it is, not copied. */
export function satisfying<Value>(requirement: string, holds: (value: unknown) => boolean): z.ZodType<Value, Value> {
  return z.custom<Value>(holds, `must be ${requirement}`);
}

export function callback<Fn = (...args: never[]) => unknown>(): z.ZodType<Fn, Fn> {
  return satisfying('a function', (value) => typeof value === 'function');
}

/** An object with these methods. `instanceof` would refuse one that another copy of its package made. */
export function withMethods<Value>(requirement: string, ...methods: string[]): z.ZodType<Value, Value> {
  return satisfying(requirement, (value) => methods.every((name) => typeof Object(value)[name] === 'function'));
}

export const count = satisfying<number>(
  'a whole number above 0',
  (value) => Number.isInteger(value) && Number(value) > 0,
);

export const text = satisfying<string>('text, and not blank', (value) => typeof value === 'string' && /\S/.test(value));

export const abortSignal = withMethods<AbortSignal>('an AbortSignal', 'addEventListener', 'throwIfAborted');

/** Gives whole milliseconds. */
export function durationUpTo(longest: Exclude<Duration, number>): z.ZodType<number, Duration> {
  return z
    .custom<Duration>((given) => given !== undefined, POSITIVE_DURATION)
    .transform(toMilliseconds)
    .pipe(
      z.number(POSITIVE_DURATION).positive(POSITIVE_DURATION).max(toMilliseconds(longest), `can be at most ${longest}`),
    )
    .transform(Math.ceil);
}

/** A much longer one would overflow a date or a Temporal timer. */
export const duration = durationUpTo('100 years');

/** How long to wait, which can be no time at all or for ever. It is passed on as it was given. */
export const patience = satisfying<Duration>(
  "a duration such as '30s'",
  (value) => ['number', 'string'].includes(typeof value) && !Number.isNaN(toMilliseconds(value as Duration)),
);

export const channel = withMethods<Channel>(
  'what localChannel() or redisChannel() returns, or have their two methods',
  'append',
  'read',
);

export const store = withMethods<Store>(
  'what folderStore() or s3Store() returns, or have their four methods',
  'get',
  'put',
  'list',
  'delete',
);

/** Gives NaN for text that is not a duration. */
function toMilliseconds(given: Duration): number {
  if (typeof given !== 'string') return given;
  return given.length > 0 && given.length <= 100 ? (ms(given as ms.StringValue) ?? NaN) : NaN;
}
