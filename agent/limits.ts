import { z } from 'zod';
import { checkOptions } from '../options/check';
import { count, duration, type Duration } from '../options/values';
import type { Limits } from '../protocol/internal/definition';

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

const limitOptions = z.strictObject({
  maxSteps: count.default(100),
  maxTokens: count.optional(),
  maxCost: z.number().positive('must be above 0').optional(),
  maxParallelCalls: count.default(16),
  maxResultChars: count.default(100_000),
  blockedFor: duration.prefault('24h'),
  missingToolGrace: duration.prefault('1m'),
  streamIdle: duration.prefault('2m'),
} satisfies Record<keyof LimitOptions, z.ZodType>);

export function resolveLimits(options: LimitOptions = {}): Limits & { maxResultChars: number } {
  const { blockedFor, missingToolGrace, streamIdle, ...counts } = checkOptions(limitOptions, options, 'limits');
  return { ...counts, blockedForMs: blockedFor, missingToolGraceMs: missingToolGrace, streamIdleMs: streamIdle };
}
