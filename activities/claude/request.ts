// An activity's requests to Claude, and what their failures mean. The SDK's own retries are off. Temporal retries a
// failure that cost nothing. One that may have been billed goes to the workflow, which counts it toward the budgets.
import type { BetaMessage, BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { Context, log } from '@temporalio/activity';
import type { Interrupted, NoReply } from '../../protocol/internal/activities';
import type { Limits } from '../../protocol/internal/definition';
import type { Block } from '../../protocol/messages';
import type { Parcel } from '../../protocol/pages';
import { failed } from '../../protocol/results';
import { addUsage, type Usage } from '../../protocol/usage';
import { canStillReport, withHeartbeats, type AttemptControl } from '../runtime/heartbeat';
import { countClaudeFailure, countUsage } from '../runtime/metrics';
import { backoffMs, describeError, retryAfter } from '../runtime/retry';
import { savedRetryState, type RetryState } from '../runtime/retry-state';
import type { WorkerState } from '../runtime/worker-state';
import { classifyError, isApiError, mayBeBilled, type Transient } from './classify-error';
import { refreshesTokens, withoutKeys } from './client';
import type { LivePublisher } from './live-reply';
import { ReplyStream, type TokenEstimate } from './reply-stream';
import { usageOf } from './usage';

const FIRST_RETRY_MS = 500;
/**
 * Giving up takes this many failures as well as `limits.blockedFor`, because the time may have passed while the workers
 * were down.
 */
const MIN_FAILURES = 5;
/** Caps the attempts that were lost before a heartbeat could say what they cost. */
const MAX_LOST_ATTEMPTS = 25;
const LOST_ATTEMPTS = `${MAX_LOST_ATTEMPTS} attempts at this request were lost before Temporal recorded them. See the worker's log.`;

const LOOK_FOR_NEWS_MS = 40;
/** A heartbeat says this soon that a request is being billed, in case its worker is lost. */
const REPORT_BILLING_MS = 1000;
const LONGEST_HOLD_MS = 15_000;

/**
 * Runs an activity that asks Claude. However it ends, the workflow learns what it may have cost. `work` starts only
 * when the worker may send a request, so one that is held back loads nothing.
 */
export function withClaude<T>(
  worker: WorkerState,
  { agent, model = '' }: { agent: string; model?: string },
  work: (claude: ClaudeAttempt, signal: AbortSignal) => Promise<Parcel<T | NoReply>>,
  live?: LivePublisher,
): Promise<Parcel<T | NoReply>> {
  const { attempt, heartbeatDetails } = Context.current().info;
  const { billed } = (heartbeatDetails ?? {}) as { billed?: Usage };
  const claude = new ClaudeAttempt(worker);
  const { retries } = claude;

  const run = async (control: AttemptControl): Promise<Parcel<T | NoReply>> => {
    const { signal } = control;
    if (attempt - 1 - (retries.unanswered ?? 0) >= MAX_LOST_ATTEMPTS)
      return { value: failed('internal', LOST_ATTEMPTS) };
    try {
      const outcome = await worker.limiter.run(model, signal, () =>
        reportingNews(claude, control, live, () => work(claude, signal)),
      );
      if ('value' in outcome) return outcome.value;
      throw heldBack(worker, retries, outcome.waitMs);
    } catch (error) {
      const usage = claude.billed;
      if (usage && canStillReport(signal))
        return { value: interrupted(signal.aborted ? 'The request was cut short.' : describeError(error), usage) };
      retries.unanswered = (retries.unanswered ?? 0) + 1;
      throw error;
    } finally {
      countUsage(agent, claude.billed ?? {});
    }
  };
  const report = (): object => ({ ...live?.heartbeatDetails(claude), ...retries, billed: claude.billed });
  if (!billed) return withHeartbeats(worker, run, { report, isRequest: true });
  countUsage(agent, billed);
  return Promise.resolve({ value: interrupted('The worker was lost during the request.', billed) });
}

function reportingNews<T>(
  claude: ClaudeAttempt,
  control: AttemptControl,
  live: LivePublisher | undefined,
  work: () => Promise<T>,
): Promise<T> {
  let isBilled = false;
  const timer = setInterval(() => {
    if (!isBilled && (isBilled = claude.billed !== undefined)) control.hurryHeartbeat(REPORT_BILLING_MS);
    live?.publish(claude, control);
  }, LOOK_FOR_NEWS_MS);
  return work().finally(() => clearInterval(timer));
}

/** Temporal bills every attempt, so each wait is longer than the last, and never shorter than `waitMs`. */
function heldBack(worker: WorkerState, retries: RetryState, waitMs: number): Error {
  retries.holds = (retries.holds ?? 0) + 1;
  const delayMs = Math.max(backoffMs(1, waitMs), backoffMs(retries.holds, FIRST_RETRY_MS, LONGEST_HOLD_MS));
  return retryAfter(worker, 'Throttled', 'This worker is holding back its Claude requests.', delayMs);
}

function interrupted(reason: string, usage: Usage): Interrupted {
  return { type: 'interrupted', reason, usage };
}

interface RequestOptions {
  limits: Limits;
  signal: AbortSignal;
  tokens: TokenEstimate;
}

export class ClaudeAttempt {
  readonly retries = savedRetryState();
  private stream?: ReplyStream;
  /** The usage of this attempt's requests that have ended. */
  private settled?: Usage;

  constructor(private readonly worker: WorkerState) {}

  /** What this attempt may have cost so far. */
  get billed(): Usage | undefined {
    return this.stream ? addUsage(this.settled ?? {}, usageOf(this.stream.message)) : this.settled;
  }

  /** What has arrived of the reply that is streaming. */
  get content(): Block[] {
    return this.stream?.content ?? [];
  }

  async request(params: BetaMessageStreamParams, options: RequestOptions): Promise<BetaMessage | NoReply> {
    // A rate limit may have begun while the transcript loaded.
    const waitMs = this.worker.limiter.coolingMs(params.model);
    if (waitMs > 0) throw heldBack(this.worker, this.retries, waitMs);
    const { limits, signal, tokens } = options;
    const sentAt = Date.now();
    signal.throwIfAborted();
    try {
      const stream = new ReplyStream(this.worker.claude(), params, tokens, { signal, idleMs: limits.streamIdleMs });
      this.stream = stream;
      await stream.finish();
      this.endRequest(true);
      return stream.message;
    } catch (error) {
      signal.throwIfAborted();
      const { started = false, connected = false } = this.stream ?? {};
      const sent = started || connected || isApiError(error);
      this.endRequest(started || (sent && mayBeBilled(error, { connected, elapsedMs: Date.now() - sentAt })));
      return this.handleError(params.model, error, sent, limits);
    }
  }

  private endRequest(billed: boolean): void {
    if (billed) this.settled = this.billed;
    this.stream = undefined;
  }

  private handleError(model: string, error: unknown, sent: boolean, limits: Limits): NoReply {
    const client = this.worker.claude();
    const classified = classifyError(error, (text) => withoutKeys(text, client), sent);
    countClaudeFailure(model, classified.type);
    if (classified.type === 'transient' && classified.status === 429)
      this.worker.limiter.coolDown(model, classified.retryAfterMs ?? FIRST_RETRY_MS);
    const usage = this.settled;
    if (classified.type !== 'transient' && classified.type !== 'blocked') return { ...classified, usage };
    const { reason, status } = classified;
    if (usage) {
      log.warn('Claude request failed, and may have been billed', { reason, usage });
      return interrupted(reason, usage);
    }
    if (classified.type === 'transient') return this.retry(classified, limits);
    if (status === 401 && this.retries.failures === 0 && refreshesTokens(client))
      return this.retry({ type: 'transient', reason }, limits);
    return { type: 'blocked', reason, limitMs: limits.blockedForMs };
  }

  private retry({ reason, retryAfterMs }: Transient, { blockedForMs }: Limits): NoReply {
    const failures = ++this.retries.failures;
    this.retries.reason = reason;
    if (failures >= MIN_FAILURES && Date.now() - Context.current().info.scheduledTimestampMs >= blockedForMs)
      return failed('unavailable', `Claude was unavailable for longer than limits.blockedFor: ${reason}`);
    const delayMs =
      retryAfterMs === undefined ? backoffMs(failures, FIRST_RETRY_MS) : backoffMs(1, retryAfterMs, blockedForMs);
    log.warn('Claude request failed, and will be retried', { reason, failures, delayMs: Math.round(delayMs) });
    throw retryAfter(this.worker, 'ClaudeUnavailable', reason, delayMs);
  }
}
