// What we assume of a model from its name.

/** If this guess is too large, the API rejects one request, and its error gives the true size. */
export function assumedWindow(model: string): number {
  return /-4-5\b/.test(model) ? 200_000 : 1_000_000;
}

/**
 * Today's models think by default, and thinking counts toward `max_tokens`. Every model from 4.5 on allows
 * 64,000. A name that we cannot read, such as a gateway's, gets a value that older models allow too.
 */
export function defaultMaxTokens(model: string): number {
  const [, major, minor = 0] = /claude-[a-z]+-(\d+)(?:-(\d)\b)?/.exec(model) ?? [];
  return Number(`${major}.${minor}`) >= 4.5 ? 64_000 : 16_000;
}
