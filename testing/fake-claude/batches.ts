// The Message Batches API. Each request in a batch is checked and answered as a live one would be.
import { setTimeout as sleep } from 'node:timers/promises';
import { errorBody, reject, Rejection, statusOf } from './errors';
import { asSent, buildMessage, newId } from './replies/message';
import type { Accepted } from './rules/request';
import type { FakeRequest, Scripted, StatusOptions } from './script';

const ROUTE = /^\/v1\/messages\/batches(?:\/([^/]+)(?:\/(cancel|results))?)?$/;
const RESULT_TYPES = ['succeeded', 'errored', 'canceled', 'expired'] as const;

type Result = { type: (typeof RESULT_TYPES)[number] } & Record<string, unknown>;

export interface RecordedBatch {
  id: string;
  /** Its requests, by `custom_id`. Each has a `result` once it has ended. */
  items: { customId: string; result?: Result }[];
  /** The client asked to cancel it. */
  cancelled: boolean;
  /** How often the client has asked about it. */
  checks: number;
}

/** Checks a request, and picks its answer. It throws a `Rejection` for one that breaks a rule. */
export type Play = (request: FakeRequest) => Promise<{ scripted: Scripted; accepted: Accepted }>;

interface Call {
  method: string;
  url: URL;
  /** The key and the workspace. No other sees the batch. */
  owner: string;
  body: unknown;
  play: Play;
}

export function isBatchRoute({ pathname }: URL): boolean {
  return ROUTE.test(pathname);
}

export class Batches {
  readonly all: RecordedBatch[] = [];
  private readonly byId = new Map<string, { batch: RecordedBatch; owner: string; cancel: AbortController }>();

  /** Returns the response's body, or throws a `Rejection`. */
  serve(call: Call): string {
    const { method, url, owner } = call;
    const [, id, action] = ROUTE.exec(url.pathname) ?? [];
    if (method !== (id === undefined || action === 'cancel' ? 'POST' : 'GET'))
      throw new Rejection(`The fake Claude does not serve ${method} ${url.pathname}.`, 404);
    if (id === undefined) return describe(this.create(call), url);
    const found = this.byId.get(id);
    if (!found || found.owner !== owner) throw new Rejection(`There is no batch ${id}.`, 404);
    const { batch, cancel } = found;
    if (action === 'results' && batch.items.some(({ result }) => !result))
      throw new Rejection(`The batch ${id} has not ended.`);
    if (action === 'results')
      return batch.items
        .map(({ customId, result }) => `${JSON.stringify({ custom_id: customId, result })}\n`)
        .toReversed()
        .join('');
    if (action === undefined) batch.checks++;
    else batch.cancelled = true;
    const description = describe(batch, url);
    if (batch.cancelled) cancel.abort();
    return description;
  }

  close(): void {
    for (const { cancel } of this.byId.values()) cancel.abort();
  }

  private create({ body, owner, play }: Call): RecordedBatch {
    const { requests } = body as { requests?: { custom_id: string; params: FakeRequest }[] };
    if (!Array.isArray(requests) || requests.length === 0) reject('requests', 'must be a list that is not empty');
    const ids = requests.map((request) => request.custom_id);
    if (!ids.every((id) => /^[\w-]{1,64}$/.test(id ?? '')) || new Set(ids).size < ids.length)
      reject('requests', 'each needs a custom_id of its own, of 1 to 64 letters, digits, _ and -');
    const batch: RecordedBatch = {
      id: newId('msgbatch'),
      items: ids.map((customId) => ({ customId })),
      cancelled: false,
      checks: 0,
    };
    const cancel = new AbortController();
    for (const [index, item] of batch.items.entries())
      void resultOf(requests[index]?.params as FakeRequest, play, cancel.signal).then(
        (result) => (item.result = result),
      );
    this.all.push(batch);
    this.byId.set(batch.id, { batch, owner, cancel });
    return batch;
  }
}

async function resultOf(request: FakeRequest, play: Play, signal: AbortSignal): Promise<Result> {
  const cancelled = new Promise<undefined>((resolve) => signal.addEventListener('abort', () => resolve(undefined)));
  try {
    const played = await Promise.race([play(request), cancelled]);
    if (!played) return { type: 'canceled' };
    const { scripted, accepted } = played;
    const answer: Scripted = typeof scripted === 'string' ? { kind: 'reply', content: [], text: scripted } : scripted;
    switch (answer.kind) {
      case 'reply': {
        if (answer.delayMs) await Promise.race([sleep(answer.delayMs, undefined, { ref: false }), cancelled]);
        if (signal.aborted && !answer.outrunsCancel) return { type: 'canceled' };
        const { content, usage, ...message } = buildMessage(answer, accepted);
        return {
          type: 'succeeded',
          message: { ...message, content: content.map(asSent), usage: { ...usage, service_tier: 'batch' } },
        };
      }
      case 'status':
        return errored(answer.status, answer);
      case 'errorEvent':
        return errored(statusOf(answer.type), answer);
      case 'expired':
        return { type: 'expired' };
      case 'silence':
        await cancelled;
        return { type: 'canceled' };
      default:
        // The other faults break a stream, and a batch has none.
        return errored(500, {});
    }
  } catch (error) {
    const { status = 400, message, details } = error as Partial<Rejection>;
    return errored(status, { message, details });
  }
}

function errored(status: number, options: StatusOptions): Result {
  return { type: 'errored', error: errorBody(status, options, newId('req')) };
}

function describe({ id, items, cancelled }: RecordedBatch, { origin }: URL): string {
  const hasEnded = items.every(({ result }) => result);
  const count = (type: string): number => (hasEnded ? items.filter(({ result }) => result?.type === type).length : 0);
  return JSON.stringify({
    id,
    type: 'message_batch',
    processing_status: hasEnded ? 'ended' : cancelled ? 'canceling' : 'in_progress',
    request_counts: {
      processing: hasEnded ? 0 : items.length,
      ...Object.fromEntries(RESULT_TYPES.map((type) => [type, count(type)])),
    },
    results_url: hasEnded ? `${origin}/v1/messages/batches/${id}/results` : null,
  });
}
