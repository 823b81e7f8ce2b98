// The `fetch` that the MCP SDK is given. It passes every message through `readMessage`. It also answers a request whose
// response stream has ended for good, which the SDK would leave waiting.
import { createParser } from 'eventsource-parser';
import { isRecord } from '../../protocol/messages';
import { fetchWithoutTimeLimits } from '../sdk/fetch-time-limits';
import { isResponse, readMessage } from './messages';

/** The JSON-RPC error that stands in for an answer that was lost. */
export const STREAM_ENDED = { code: -31_000, message: 'its response stream ended before the answer' };

const EVENT_STREAM = 'text/event-stream';

type RequestId = string | number;

/** An error status that came with `Retry-After`, which the SDK's own error leaves out. */
export class TurnedAway extends Error {
  constructor(
    readonly status: number,
    readonly retryAfterMs: number,
  ) {
    super(`HTTP ${status}`);
  }
}

export function createFetch(): (url: string | URL, init?: RequestInit) => Promise<Response> {
  /** The requests that the SDK will resume, by the last event id of their stream. */
  const resumable = new Map<string, RequestId>();

  async function* eventsOf(response: Response, id?: RequestId, signal?: AbortSignal | null): AsyncGenerator<string> {
    let waiting = id;
    let lastEventId: string | undefined;
    const ready: string[] = [];
    const parser = createParser({
      onRetry: (ms) => void ready.push(`retry: ${ms}\n\n`),
      onEvent({ id: eventId, event = 'message', data }) {
        lastEventId = eventId || lastEventId;
        const message = event === 'message' ? readOrSkip(data) : undefined;
        if (isResponse(message) && String(message.id) === String(waiting)) waiting = undefined;
        ready.push(toEvent(message, eventId));
      },
    });
    try {
      for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
        parser.feed(text);
        yield* ready.splice(0);
      }
    } catch (error) {
      if (waiting === undefined || signal?.aborted) throw error;
    }
    if (waiting === undefined) return;
    if (lastEventId) resumable.set(lastEventId, waiting);
    else yield lostAnswer(waiting);
  }

  async function read(response: Response, id?: RequestId, signal?: AbortSignal | null): Promise<Response> {
    const type = response.headers.get('content-type')?.toLowerCase() ?? '';
    const retryAfterMs = response.status >= 429 ? retryAfterOf(response) : undefined;
    if (retryAfterMs !== undefined) {
      await response.body?.cancel();
      throw new TurnedAway(response.status, retryAfterMs);
    }
    if (response.status !== 200) return response;
    if (type.startsWith(EVENT_STREAM)) return new Response(toBody(eventsOf(response, id, signal)), response);
    if (id === undefined || !type.startsWith('application/json')) return response;
    return new Response(JSON.stringify(readMessage(await response.text())), response);
  }

  return async (url, init) => {
    const lastEventId = new Headers(init?.headers).get('last-event-id') ?? '';
    const resumed = resumable.get(lastEventId);
    if (resumed === undefined)
      return read(await fetchWithoutTimeLimits(url, init), requestIdOf(init?.body), init?.signal);

    const response = await fetchWithoutTimeLimits(url, init).catch(() => undefined);
    // The SDK follows a redirect by calling us again.
    if (response?.headers.has('location')) return response;
    resumable.delete(lastEventId);
    if (response?.status === 200 && response.headers.get('content-type')?.startsWith(EVENT_STREAM)) {
      return read(response, resumed, init?.signal);
    }
    await response?.body?.cancel();
    return new Response(lostAnswer(resumed), { headers: { 'content-type': EVENT_STREAM } });
  };
}

/** The header holds seconds or a date. */
function retryAfterOf({ headers }: Response): number | undefined {
  const value = headers.get('retry-after');
  if (!value) return undefined;
  const ms = Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : Number(value) * 1000;
  return Number.isFinite(ms) ? Math.max(ms, 0) : undefined;
}

function requestIdOf(body: unknown): RequestId | undefined {
  const message: unknown = typeof body === 'string' ? JSON.parse(body) : undefined;
  return isRecord(message) && message.method ? (message.id as RequestId | undefined) : undefined;
}

/** An event may hold no message: servers send empty ones to give out an event id. */
function readOrSkip(data: string): unknown {
  try {
    return readMessage(data);
  } catch {
    return undefined;
  }
}

function toEvent(message: unknown, eventId?: string): string {
  return `${eventId ? `id: ${eventId}\n` : ''}data: ${JSON.stringify(message) ?? ''}\n\n`;
}

function lostAnswer(id: RequestId): string {
  return toEvent({ jsonrpc: '2.0', id, error: STREAM_ENDED });
}

function toBody(events: AsyncGenerator<string>): ReadableStream<Uint8Array> {
  return ReadableStream.from(events).pipeThrough(new TextEncoderStream());
}
