import type { Duration as TemporalDuration } from '@temporalio/common';
import ms from 'ms';

/** Milliseconds, or text such as `'10s'` or `'7 days'`. */
export type Duration = TemporalDuration;

/** A much longer duration would overflow a date or a Temporal timer. */
const LONGEST_MS = ms('100y');

export function toMilliseconds(duration: Duration, option: string): number {
  const value = typeof duration === 'string' && duration.length > 0 ? ms(duration as ms.StringValue) : duration;
  if (typeof value !== 'number' || !Number.isFinite(value) || value <= 0) {
    throw new Error(
      `${option} must be a positive duration such as '30s' or '7 days', not ${JSON.stringify(duration)}.`,
    );
  }
  if (value > LONGEST_MS) throw new Error(`${option} can be at most 100 years.`);
  return Math.ceil(value);
}
