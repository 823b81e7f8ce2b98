import type { Limits } from '../protocol/internal/definition';
import { positiveInteger, assertNoUnknownKeys } from './definition-checks';
import { toMilliseconds, type Duration } from './duration';

export interface LimitOptions {
  /** The most replies from Claude in one turn, not counting discarded replies. Default: 100. */
  maxSteps?: number;
  /** The most tokens that one turn may use, counting every kind of token and those of sub-agents. */
  maxTokens?: number;
  /** The most that one turn may cost, by the agent's `prices`. */
  maxCost?: number;
  /** The most tool calls that run at once in a step. Default: 16. */
  maxParallelCalls?: number;
  /** A tool's text is cut to this many characters, with a notice to Claude. Default: 100,000. */
  maxResultChars?: number;
  /** How long a turn waits for a bad key or an outage to be fixed. Default: 24 hours. */
  blockedFor?: Duration;
  /** How long a call waits for a worker that has its tool. Default: 1 minute. */
  missingToolGrace?: Duration;
  /** If a reply's stream is silent for this long, the request is retried. Default: 2 minutes. */
  streamIdle?: Duration;
}

export function resolveLimits(options: LimitOptions = {}): Limits & { maxResultChars: number } {
  const {
    maxSteps = 100,
    maxTokens,
    maxCost,
    maxParallelCalls = 16,
    maxResultChars = 100_000,
    blockedFor = '24h',
    missingToolGrace = '1m',
    streamIdle = '2m',
    ...unknown
  } = options;
  assertNoUnknownKeys(unknown, 'the limit');
  if (maxCost !== undefined && !(maxCost > 0)) throw new Error(`limits.maxCost must be above 0, not ${maxCost}.`);
  return {
    maxSteps: positiveInteger(maxSteps, 'limits.maxSteps'),
    maxTokens: maxTokens === undefined ? undefined : positiveInteger(maxTokens, 'limits.maxTokens'),
    maxCost,
    maxParallelCalls: positiveInteger(maxParallelCalls, 'limits.maxParallelCalls'),
    maxResultChars: positiveInteger(maxResultChars, 'limits.maxResultChars'),
    blockedForMs: toMilliseconds(blockedFor, 'limits.blockedFor'),
    missingToolGraceMs: toMilliseconds(missingToolGrace, 'limits.missingToolGrace'),
    streamIdleMs: toMilliseconds(streamIdle, 'limits.streamIdle'),
  };
}
