// One streamed request, and what its failure means. Temporal owns every retry.
import type { BetaMessage, BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { Context, log } from '@temporalio/activity';
import type { NoReply } from '../../protocol/internal/activities';
import type { Limits } from '../../protocol/internal/definition';
import { countClaudeFailure } from '../runtime/metrics';
import { backoffMs, retryAfter } from '../runtime/retry';
import type { Host } from '../runtime/worker-state';
import { classifyError, type Transient } from './classify-error';
import { refreshesTokens, withoutKeys, type ClaudeStream } from './client';

const FIRST_RETRY_MS = 500;
/** Time alone does not end the retries, since the workers may have been the ones that were down. */
const MIN_FAILURES = 5;

/** Kept in heartbeat details, and so across attempts. */
export interface Progress {
  failures: number;
  reason?: string;
  /** Attempts that ended before any reply, for whatever reason, and so cost little. */
  unanswered?: number;
}

interface Options<T> {
  limits: Limits;
  signal: AbortSignal;
  progress: Progress;
  onStream?: (stream: ClaudeStream | undefined) => void;
  /** Runs inside the request's error handling: what it throws is retried as a bad reply. */
  read: (message: BetaMessage) => T;
}

export function savedProgress(): Progress {
  const { failures = 0, reason, unanswered } = (Context.current().info.heartbeatDetails ?? {}) as Partial<Progress>;
  return { failures, reason, unanswered };
}

export async function requestClaude<T>(
  host: Host,
  params: BetaMessageStreamParams,
  options: Options<T>,
): Promise<T | NoReply> {
  const { limits, signal, onStream, read } = options;
  const passed = await host.gate.pass(params.model, signal, async (): Promise<T | NoReply> => {
    try {
      const requestOptions = {
        signal,
        maxRetries: 0,
        timeout: limits.streamIdleMs,
        streamIdleTimeout: limits.streamIdleMs,
      };
      const stream = host.claude().beta.messages.stream(params as never, requestOptions as never);
      onStream?.(stream);
      return read((await stream.finalMessage()) as BetaMessage);
    } catch (error) {
      signal.throwIfAborted();
      onStream?.(undefined);
      return handleError(host, params.model, error, options);
    }
  });
  if ('value' in passed) return passed.value;
  throw retryAfter(host, 'Throttled', 'This worker is holding back its Claude requests.', backoffMs(1, passed.waitMs));
}

function handleError(
  host: Host,
  model: string,
  error: unknown,
  { limits, progress }: Pick<Options<unknown>, 'limits' | 'progress'>,
): NoReply {
  const client = host.claude();
  const classified = classifyError(error, (text) => withoutKeys(text, client));
  countClaudeFailure(model, classified.type);
  if (classified.type === 'transient') return retry(host, model, classified, limits, progress);
  if (classified.type !== 'blocked') return classified;
  const { reason, status } = classified;
  if (status === 401 && progress.failures === 0 && refreshesTokens(client)) {
    return retry(host, model, { type: 'transient', reason }, limits, progress);
  }
  return { type: 'blocked', reason, limitMs: limits.blockedForMs };
}

function retry(
  host: Host,
  model: string,
  { reason, status, retryAfterMs }: Transient,
  limits: Limits,
  progress: Progress,
): NoReply {
  progress.failures++;
  progress.reason = reason;
  const waitedMs = Date.now() - Context.current().info.scheduledTimestampMs;
  if (progress.failures >= MIN_FAILURES && waitedMs >= limits.blockedForMs) {
    return {
      type: 'failed',
      problem: { code: 'unavailable', message: `Claude was unavailable for longer than limits.blockedFor: ${reason}` },
    };
  }
  if (status === 429) host.gate.coolDown(model, retryAfterMs ?? FIRST_RETRY_MS);
  const delayMs =
    retryAfterMs === undefined
      ? backoffMs(progress.failures, FIRST_RETRY_MS)
      : backoffMs(1, retryAfterMs, limits.blockedForMs);
  log.warn('Claude request failed, and will be retried', {
    reason,
    failures: progress.failures,
    delayMs: Math.round(delayMs),
  });
  throw retryAfter(host, 'ClaudeUnavailable', reason, delayMs);
}
