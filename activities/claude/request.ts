// An activity's requests to Claude, and what their failures mean. The SDK's own retries are off. Temporal retries a
// failure that cost nothing. One that may have been billed goes to the workflow, which counts it toward the budgets.
import type { BetaMessageBatchResult } from '@anthropic-ai/sdk/resources/beta/messages/batches';
import type { BetaMessage, BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { Context, log } from '@temporalio/activity';
import type {
  AskRequest,
  Batched,
  ClaudeRequest,
  Interrupted,
  NoReply,
  Unavailable,
} from '../../protocol/internal/activities';
import type { Limits } from '../../protocol/internal/definition';
import type { Block } from '../../protocol/messages';
import type { Parcel } from '../../protocol/pages';
import { failed } from '../../protocol/results';
import { addUsage, type Usage } from '../../protocol/usage';
import { canStillReport, withHeartbeats, type AttemptControl } from '../runtime/heartbeat';
import { countClaudeFailure, countUsage } from '../runtime/metrics';
import { backoffMs, describeError, describeWithCauses, retryAfter } from '../runtime/retry';
import { savedRetryState, type RetryState } from '../runtime/retry-state';
import type { WorkerState } from '../runtime/worker-state';
import { createBatch, errorOf, hasBatches, NO_BATCHES, readBatch } from './batch';
import { chooseClient, type Chosen } from './choose-client';
import { classifyError, faultOfModel, isApiError, mayBeBilled, type Transient } from './classify-error';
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

/** With another model to try, a busy one gets this many requests, and is not waited for longer than this. */
const FAILURES_BEFORE_FALLBACK = 3;
const LONGEST_WAIT_BEFORE_FALLBACK_MS = 5000;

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
  request: ClaudeRequest & Pick<AskRequest, 'batch'>,
  work: (claude: ClaudeAttempt, signal: AbortSignal) => Promise<Parcel<T | NoReply>>,
  live?: LivePublisher,
): Promise<Parcel<T | NoReply>> {
  const { attempt, heartbeatDetails } = Context.current().info;
  const { billed } = (heartbeatDetails ?? {}) as { billed?: Usage };
  const { agent, model = '' } = request;
  const retries = savedRetryState();
  let claude: ClaudeAttempt | undefined;

  const run = async (control: AttemptControl): Promise<Parcel<T | NoReply>> => {
    const { signal } = control;
    if (attempt - 1 - (retries.unanswered ?? 0) >= MAX_LOST_ATTEMPTS)
      return { value: failed('internal', LOST_ATTEMPTS) };
    try {
      const chosen = await chooseClient(worker, request, signal);
      if (chosen.type !== 'chosen') return { value: chosen };
      const ready = (claude = new ClaudeAttempt(worker, chosen, retries, request.canFallBack));
      // No rate limit on a model holds back the reading of a batch, whose reply has been paid for.
      const quota = typeof request.batch === 'object' ? 'batches' : ready.quotaOf(model);
      const outcome = await worker.limiter.run(quota, signal, () =>
        reportingNews(ready, control, live, () => work(ready, signal)),
      );
      return 'value' in outcome ? outcome.value : { value: ready.holdBack(outcome.waitMs) };
    } catch (error) {
      const usage = claude?.billed;
      if (claude && usage && canStillReport(signal)) {
        if (!signal.aborted) return { value: interrupted(describeError(error), usage) };
        return { value: { ...interrupted('The request was cut short.', usage), shown: live?.shown(claude) } };
      }
      retries.unanswered = (retries.unanswered ?? 0) + 1;
      throw error;
    } finally {
      countUsage(agent, claude?.billed ?? {});
    }
  };
  const report = (): object => ({
    ...live?.heartbeatDetails(claude ?? { content: [], retries }),
    ...retries,
    billed: claude?.billed,
  });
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

function interrupted(reason: string, usage: Usage): Interrupted {
  return { type: 'interrupted', reason, usage };
}

interface RequestOptions {
  limits: Limits;
  signal: AbortSignal;
  tokens: TokenEstimate;
}

export class ClaudeAttempt {
  private stream?: ReplyStream;
  /** The usage of this attempt's requests that have ended. */
  private settled?: Usage;

  constructor(
    private readonly worker: WorkerState,
    private readonly chosen: Chosen,
    readonly retries: RetryState,
    private readonly canFallBack = false,
  ) {}

  quotaOf(model: string): string {
    return `${this.chosen.account} ${model}`;
  }

  /**
   * Throws to hand the request back to Temporal, unless another model can take it. Temporal bills every attempt, so
   * each wait is longer than the last, and never shorter than `waitMs`.
   */
  holdBack(waitMs: number): Unavailable {
    if (this.canFallBack && waitMs > LONGEST_WAIT_BEFORE_FALLBACK_MS && !this.settled)
      return { type: 'unavailable', reason: 'The model is rate-limited.' };
    const holds = (this.retries.holds = (this.retries.holds ?? 0) + 1);
    const delayMs = Math.max(backoffMs(1, waitMs), backoffMs(holds, FIRST_RETRY_MS, LONGEST_HOLD_MS));
    throw retryAfter(this.worker, 'Throttled', 'This worker is holding back its Claude requests.', delayMs);
  }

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
    const waitMs = this.worker.limiter.coolingMs(this.quotaOf(params.model));
    if (waitMs > 0) return this.holdBack(waitMs);
    const { limits, signal, tokens } = options;
    const sentAt = Date.now();
    signal.throwIfAborted();
    try {
      const stream = new ReplyStream(this.chosen.client, params, tokens, { signal, idleMs: limits.streamIdleMs });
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

  /** Creating a batch has no idempotency key, so an attempt that is lost meanwhile counts as billed. */
  async createBatch(
    params: BetaMessageStreamParams,
    { limits, signal, tokens }: RequestOptions,
  ): Promise<Batched | NoReply> {
    const { client } = this.chosen;
    if (!hasBatches(client))
      return { type: 'blocked', reason: `For this conversation, ${NO_BATCHES}`, limitMs: limits.blockedForMs };
    signal.throwIfAborted();
    const usage = { input_tokens: tokens.counted + tokens.added, service_tier: 'batch' as const };
    const estimate = (this.settled = usageOf({ model: params.model, usage }));
    try {
      const id = await createBatch(client, params);
      this.settled = undefined;
      return { type: 'batched', id, estimate };
    } catch (error) {
      const { status, cause } = error as { status?: number; cause?: unknown };
      const mayExist =
        status === undefined ? !/ECONNREFUSED|ENOTFOUND/.test(describeWithCauses(cause)) : status === 504;
      if (!isApiError(error) || !mayExist) this.settled = undefined;
      return this.handleError(params.model, error, isApiError(error), limits);
    }
  }

  /** Reading a result costs nothing, so Temporal may repeat this. */
  async readBatch(id: string, model: string, { limits, signal }: RequestOptions): Promise<BetaMessage | NoReply> {
    const { client } = this.chosen;
    let result: BetaMessageBatchResult;
    try {
      result = await readBatch(client, id, signal);
    } catch (error) {
      signal.throwIfAborted();
      const classified = classifyError(error, (text) => withoutKeys(text, client));
      if (classified.type === 'transient' && isApiError(error)) return this.retry(classified, limits);
      return interrupted(`The batch ${id} could not be read: ${withoutKeys(describeError(error), client)}`, {});
    }
    if (result.type === 'succeeded') return result.message;
    if (result.type !== 'errored') return interrupted(`The request in the batch ${id} was ${result.type}.`, {});
    const error = errorOf(result);
    const classified = classifyError(error, (text) => withoutKeys(text, client));
    if (classified.type !== 'transient') return this.handleError(model, error, true, limits);
    // A retry of this activity would read the same result. The workflow must make a new batch.
    return { ...interrupted(classified.reason, {}), overloaded: faultOfModel(error) && true };
  }

  private endRequest(billed: boolean): void {
    if (billed) this.settled = this.billed;
    this.stream = undefined;
  }

  private handleError(model: string, error: unknown, sent: boolean, limits: Limits): NoReply {
    const { client } = this.chosen;
    const classified = classifyError(error, (text) => withoutKeys(text, client), sent);
    countClaudeFailure(model, classified.type);
    if (classified.type === 'transient' && classified.status === 429)
      this.worker.limiter.coolDown(this.quotaOf(model), classified.retryAfterMs ?? FIRST_RETRY_MS);
    const usage = this.settled;
    const fault = this.canFallBack && sent ? faultOfModel(error) : undefined;
    if (fault && !usage && (fault === 'gone' || this.hasWaitedEnough(classified as Transient))) {
      const reason = classified.type === 'failed' ? classified.problem.message : (classified as Transient).reason;
      return { type: 'unavailable', reason };
    }
    if (classified.type !== 'transient' && classified.type !== 'blocked') return { ...classified, usage };
    const { reason, status } = classified;
    if (usage) {
      log.warn('Claude request failed, and may have been billed', { reason, usage });
      return { ...interrupted(reason, usage), overloaded: fault && true };
    }
    if (classified.type === 'transient') return this.retry(classified, limits);
    if (status === 401 && this.retries.failures === 0 && refreshesTokens(client))
      return this.retry({ type: 'transient', reason }, limits);
    return { type: 'blocked', reason, limitMs: limits.blockedForMs };
  }

  private hasWaitedEnough({ retryAfterMs = 0 }: Transient): boolean {
    return this.retries.failures + 1 >= FAILURES_BEFORE_FALLBACK || retryAfterMs > LONGEST_WAIT_BEFORE_FALLBACK_MS;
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
