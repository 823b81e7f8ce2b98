// Makes one streamed request to Claude and decides what a failure means. Temporal does all retrying; the SDK's retries
// are off.
import type { BetaMessage, BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { Context, log } from '@temporalio/activity';
import type { NoReply } from '../../protocol/internal/activities';
import type { Limits } from '../../protocol/internal/definition';
import { countClaudeFailure } from '../runtime/metrics';
import { backoffMs, retryAfter } from '../runtime/retry';
import type { RetryState } from '../runtime/retry-state';
import type { WorkerState } from '../runtime/worker-state';
import { classifyError, type Transient } from './classify-error';
import { refreshesTokens, withoutKeys, type ClaudeStream } from './client';

const FIRST_RETRY_MS = 500;
/**
 * Giving up takes this many failures as well as `limits.blockedFor`, because the time may have passed while the workers
 * were down.
 */
const MIN_FAILURES = 5;

interface Options<T> {
  limits: Limits;
  signal: AbortSignal;
  retries: RetryState;
  onStream?: (stream: ClaudeStream | undefined) => void;
  /** Runs inside the request's error handling: what it throws is retried as a bad reply. */
  read: (message: BetaMessage) => T;
}

export async function requestClaude<T>(
  worker: WorkerState,
  params: BetaMessageStreamParams,
  options: Options<T>,
): Promise<T | NoReply> {
  const { limits, signal, onStream, read } = options;
  const outcome = await worker.limiter.run(params.model, signal, async (): Promise<T | NoReply> => {
    try {
      const requestOptions = {
        signal,
        maxRetries: 0,
        timeout: limits.streamIdleMs,
        streamIdleTimeout: limits.streamIdleMs,
      };
      const stream = worker.claude().beta.messages.stream(params as never, requestOptions as never);
      onStream?.(stream);
      return read((await stream.finalMessage()) as BetaMessage);
    } catch (error) {
      signal.throwIfAborted();
      onStream?.(undefined);
      return handleError(worker, params.model, error, options);
    }
  });
  if ('value' in outcome) return outcome.value;
  throw retryAfter(
    worker,
    'Throttled',
    'This worker is holding back its Claude requests.',
    backoffMs(1, outcome.waitMs),
  );
}

function handleError(
  worker: WorkerState,
  model: string,
  error: unknown,
  { limits, retries }: Pick<Options<unknown>, 'limits' | 'retries'>,
): NoReply {
  const client = worker.claude();
  const classified = classifyError(error, (text) => withoutKeys(text, client));
  countClaudeFailure(model, classified.type);
  if (classified.type === 'transient') return retry(worker, model, classified, limits, retries);
  if (classified.type !== 'blocked') return classified;
  const { reason, status } = classified;
  if (status === 401 && retries.failures === 0 && refreshesTokens(client)) {
    return retry(worker, model, { type: 'transient', reason }, limits, retries);
  }
  return { type: 'blocked', reason, limitMs: limits.blockedForMs };
}

function retry(
  worker: WorkerState,
  model: string,
  { reason, status, retryAfterMs }: Transient,
  limits: Limits,
  retries: RetryState,
): NoReply {
  retries.failures++;
  retries.reason = reason;
  const waitedMs = Date.now() - Context.current().info.scheduledTimestampMs;
  if (retries.failures >= MIN_FAILURES && waitedMs >= limits.blockedForMs) {
    return {
      type: 'failed',
      problem: { code: 'unavailable', message: `Claude was unavailable for longer than limits.blockedFor: ${reason}` },
    };
  }
  if (status === 429) worker.limiter.coolDown(model, retryAfterMs ?? FIRST_RETRY_MS);
  const delayMs =
    retryAfterMs === undefined
      ? backoffMs(retries.failures, FIRST_RETRY_MS)
      : backoffMs(1, retryAfterMs, limits.blockedForMs);
  log.warn('Claude request failed, and will be retried', {
    reason,
    failures: retries.failures,
    delayMs: Math.round(delayMs),
  });
  throw retryAfter(worker, 'ClaudeUnavailable', reason, delayMs);
}
