import ms from 'ms';

/** Milliseconds, or text such as `'10s'` or `'7 days'`. */
export type Duration = number | ms.StringValue;

export function toMilliseconds(duration: Duration, option: string): number {
  const value = typeof duration === 'string' && duration.length > 0 ? ms(duration) : duration;
  if (typeof value !== 'number' || !Number.isFinite(value) || value <= 0) {
    throw new Error(
      `${option} must be a positive duration such as '30s' or '7 days', not ${JSON.stringify(duration)}.`,
    );
  }
  return Math.ceil(value);
}
