// Sends a replay's requests, one by one or in batches, and keeps them within its spending limit.
import { setTimeout as sleep } from 'node:timers/promises';
import type { BetaMessage } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { asChecked, batchesOf, errorOf, hasBatches, NO_BATCHES } from '../../activities/claude/batch';
import { accountOf } from '../../activities/claude/choose-client';
import { classifyError } from '../../activities/claude/classify-error';
import { withoutKeys, type ClaudeClient } from '../../activities/claude/client';
import { usageOf } from '../../activities/claude/usage';
import { describeError } from '../../activities/runtime/retry';
import { jsonBytes, waitBeforeCheck } from '../../protocol/limits';
import { CHARS_PER_TOKEN } from '../../protocol/messages';
import { costOf, countTokens, type Usage } from '../../protocol/usage';
import { NoReplyError, type Request } from './replay-turn';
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

  add(usage: Usage, { prices }: Request): void {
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
      spending.add(usageOf(message), request);
      return message;
    } catch (error) {
      settings.signal?.throwIfAborted();
      if (stream.currentMessage) spending.add(usageOf(stream.currentMessage as BetaMessage), request);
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
    // One batch has one key and one set of betas.
    const groups = new Map<string, Waiting[]>();
    for (const each of this.takeAffordable()) {
      const key = `${accountOf(each.request.client)} ${String(each.request.params.betas)}`;
      groups.set(key, [...(groups.get(key) ?? []), each]);
    }
    await Promise.all([...groups.values()].map((group) => this.send(group)));
  }

  /** A batch cannot be stopped halfway, so it takes only as many requests as the limit would cover at their longest. */
  private takeAffordable(): Waiting[] {
    const planned = this.spending.copy();
    let [count, bytes] = [0, 0];
    for (const { request } of this.waiting) {
      if (planned.isOver || bytes > MAX_BATCH_BYTES) break;
      const { model, max_tokens: output_tokens } = request.params;
      const size = jsonBytes(request.params);
      const usage = { input_tokens: size / CHARS_PER_TOKEN, output_tokens, service_tier: 'batch' as const };
      planned.add(usageOf({ model, usage }), request);
      [count, bytes] = [count + 1, bytes + size];
    }
    return this.waiting.splice(0, count);
  }

  private async send(group: Waiting[]): Promise<void> {
    const { signal } = this.settings;
    const { client, params: first } = (group[0] as Waiting).request;
    if (!hasBatches(client)) throw new Error(`Cannot replay: ${NO_BATCHES}`);
    const api = batchesOf(client);
    const requests = group.map(({ request }, index) => ({
      custom_id: `${index}`,
      params: { ...request.params, betas: undefined } as never,
    }));
    const { id } = await api.create({ requests, betas: first.betas }, { maxRetries: 0 }).catch((error: unknown) => {
      throw new Error(`Cannot create the batch: ${withoutKeys(describeError(error), client)}`);
    });
    try {
      const since = Date.now();
      do await sleep(waitBeforeCheck(Date.now() - since), undefined, { signal });
      while ((await api.retrieve(id, {}, { signal, maxRetries: 8 })).processing_status !== 'ended');
    } catch (error) {
      await api.cancel(id).catch(() => undefined);
      throw error;
    }
    for await (const { custom_id: index, result } of await api.results(id)) {
      const { request, resolve, reject } = group[Number(index)] as Waiting;
      if (result.type === 'succeeded') {
        const message = asChecked(result.message);
        this.spending.add(usageOf(message), request);
        resolve(message);
      } else if (result.type === 'errored') reject(failureOf(errorOf(result), client));
      else reject(new NoReplyError(`Its request in the batch was ${result.type}.`));
    }
    for (const { reject } of group) reject(new NoReplyError('The batch has no result for it.'));
  }
}
