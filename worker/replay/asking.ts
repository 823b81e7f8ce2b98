// Sends a replay's requests, one by one or in batches, and keeps them within its spending limit.
import { setTimeout as sleep } from 'node:timers/promises';
import type { BetaMessage } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import {
  batchesOf,
  batchHeadersOf,
  createBatch,
  errorOf,
  hasBatches,
  NO_BATCHES,
  readResults,
} from '../../activities/claude/batch';
import { accountOf } from '../../activities/claude/choose-client';
import { classifyError } from '../../activities/claude/classify-error';
import { withoutKeys, type ClaudeClient } from '../../activities/claude/client';
import { usageOf } from '../../activities/claude/usage';
import { describeWithCauses } from '../../activities/runtime/retry';
import { jsonBytes, waitBeforeCheck } from '../../protocol/limits';
import { CHARS_PER_TOKEN } from '../../protocol/messages';
import { costOf, countTokens } from '../../protocol/usage';
import { NoReplyError, pricingOf, type Request } from './replay-turn';
import type { ReplaySettings } from './report';

/** The API takes 256 MB. */
const MAX_BATCH_BYTES = 100e6;
const OVER_LIMIT = 'The spending limit was reached.';

class Spending {
  tokens = 0;
  cost = 0;

  constructor(private readonly limits: Pick<ReplaySettings, 'maxCost' | 'maxTokens'>) {}

  get isOver(): boolean {
    return this.tokens >= (this.limits.maxTokens ?? Infinity) || this.cost >= (this.limits.maxCost ?? Infinity);
  }

  add(message: Parameters<typeof usageOf>[0], request: Request): void {
    const { prices } = request;
    const usage = usageOf(message, pricingOf(request));
    this.tokens += countTokens(usage);
    this.cost += prices ? costOf(usage, prices) : 0;
  }

  copy(): Spending {
    return Object.assign(new Spending(this.limits), this);
  }
}

export function askingLive(settings: ReplaySettings): (request: Request) => Promise<BetaMessage> {
  const spending = new Spending(settings);
  return async (request) => {
    if (spending.isOver) throw new NoReplyError(OVER_LIMIT);
    const { client, params } = request;
    const stream = client.beta.messages.stream(params as never, { signal: settings.signal } as never);
    try {
      const message = (await stream.finalMessage()) as BetaMessage;
      spending.add(message, request);
      return message;
    } catch (error) {
      settings.signal?.throwIfAborted();
      if (stream.currentMessage) spending.add(stream.currentMessage as BetaMessage, request);
      throw failureOf(error, client);
    }
  };
}

/** A fault of the key or the account would fail every turn alike, so it ends the replay. */
function failureOf(error: unknown, client: ClaudeClient): Error {
  const classified = classifyError(error, (text) => withoutKeys(text, client));
  if (classified.type === 'blocked') return new Error(classified.reason.replace('The worker has', 'The replay has'));
  if (classified.type === 'transient') return new NoReplyError(classified.reason);
  return new NoReplyError(classified.type === 'failed' ? classified.problem.message : classified.message);
}

interface Waiting {
  request: Request;
  resolve(this: void, message: BetaMessage): void;
  reject(this: void, error: unknown): void;
}

/** Collects requests. `flush` sends those that wait, once every turn has either asked or ended. */
export class BatchAsker {
  private readonly waiting: Waiting[] = [];
  private readonly spending: Spending;

  constructor(private readonly settings: ReplaySettings) {
    this.spending = new Spending(settings);
  }

  get length(): number {
    return this.waiting.length;
  }

  ask(request: Request): Promise<BetaMessage> {
    return new Promise((resolve, reject) => this.waiting.push({ request, resolve, reject }));
  }

  async flush(): Promise<void> {
    if (this.spending.isOver) for (const { reject } of this.waiting.splice(0)) reject(new NoReplyError(OVER_LIMIT));
    // One batch has one key and one set of headers.
    const groups = new Map<string, Waiting[]>();
    for (const each of this.takeAffordable()) {
      const key = `${accountOf(each.request.client)} ${JSON.stringify(batchHeadersOf(each.request.params))}`;
      groups.set(key, [...(groups.get(key) ?? []), each]);
    }
    // A failure ends the replay, but only once the other batches have been cancelled.
    const failure = new AbortController();
    const signal = AbortSignal.any([failure.signal, this.settings.signal ?? failure.signal]);
    const sent = [...groups.values()].map((group) =>
      this.send(group, signal).catch((error: unknown) => failure.abort(error)),
    );
    await Promise.all(sent);
    failure.signal.throwIfAborted();
  }

  /** A batch cannot be stopped halfway, so it takes only as many requests as the limit would cover at their dearest. */
  private takeAffordable(): Waiting[] {
    const planned = this.spending.copy();
    let [count, bytes] = [0, 0];
    for (const { request } of this.waiting) {
      if (planned.isOver || bytes > MAX_BATCH_BYTES) break;
      const { model, max_tokens: output_tokens } = request.params;
      const size = jsonBytes(request.params);
      // Input costs most when it is cached for an hour, which is what a batch asks for.
      const input = size / CHARS_PER_TOKEN;
      const cache_creation = { ephemeral_1h_input_tokens: input, ephemeral_5m_input_tokens: 0 };
      const usage = { cache_creation_input_tokens: input, cache_creation, output_tokens };
      planned.add({ model, usage: { ...usage, service_tier: 'batch' } }, request);
      [count, bytes] = [count + 1, bytes + size];
    }
    return this.waiting.splice(0, count);
  }

  private async send(group: Waiting[], signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const { client, params: first } = (group[0] as Waiting).request;
    if (!hasBatches(client)) throw new Error(`Cannot replay: ${NO_BATCHES}`);
    const api = batchesOf(client);
    const headers = batchHeadersOf(first);
    const requests = group.map(({ request }) => request.params);
    // It has no cause, because that would be printed with the key that it may quote.
    const cannot = (verb: string, error: unknown): Error =>
      new Error(`Cannot ${verb} the batch: ${withoutKeys(describeWithCauses(error), client)}`);
    const id = await createBatch(client, requests, { maxRetries: 0 }).catch((error: unknown) => {
      throw cannot('create', error);
    });
    try {
      const since = performance.now();
      do await sleep(waitBeforeCheck(performance.now() - since), undefined, { signal });
      while ((await api.retrieve(id, headers, { signal, maxRetries: 8 })).processing_status !== 'ended');
    } catch (error) {
      await api.cancel(id, headers).catch(() => undefined);
      throw signal.aborted ? error : cannot('check', error);
    }
    const results = await readResults(client, id, headers, {}).catch((error: unknown) => {
      throw cannot('read', error);
    });
    for (const { custom_id: index, result } of results) {
      const { request, resolve, reject } = group[Number(index)] as Waiting;
      if (result.type === 'succeeded') {
        this.spending.add(result.message, request);
        resolve(result.message);
      } else if (result.type === 'errored') reject(failureOf(errorOf(result), client));
      else reject(new NoReplyError(`Its request in the batch was ${result.type}.`));
    }
    for (const { reject } of group) reject(new NoReplyError('The batch has no result for it.'));
  }
}
