// The console's server. It listens on loopback, and serves the app and the calls that the app makes.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { HttpError } from '../http/errors';
import { eventStream } from '../http/event-stream';
import { jsonChunks, parseJson } from '../http/request-body';
import { loadAssets } from './assets';
import { createCalls, type Call } from './calls';
import { refuseOtherSites, refuseWithoutToken, SAFETY_HEADERS } from './guards';
import type { ConsoleOptions } from './options';
import { problemOf, statusOf } from './problems';

export type { ConsoleOptions };

const API = '/api/';
/** Room for the largest message, which is 8 MB. */
const MAX_BODY_BYTES = 10 * 2 ** 20;

/** The link holds the token, which is new at each start. */
export async function startConsole(options: ConsoleOptions): Promise<{ link: string; close: () => void }> {
  const token = randomBytes(24).toString('base64url');
  const assetAt = loadAssets();
  const calls = new Map<string, Call>(Object.entries(createCalls(options)));

  async function handle(incoming: IncomingMessage, signal: AbortSignal): Promise<Response> {
    refuseOtherSites(incoming.headers);
    const [path = ''] = (incoming.url ?? '').split('?');
    if (!path.startsWith(API) && incoming.method === 'GET') return assetAt(path);
    refuseWithoutToken(incoming.headers, token);
    const call = path.startsWith(API) && incoming.method === 'POST' && calls.get(path.slice(API.length));
    if (!call) throw new HttpError(404, 'There is no such call.');
    if (options.readOnly && call.kind !== 'read') throw new HttpError(403, 'This console is read-only.');
    const request = toRequest(incoming, signal);
    const start = call.accept(await readBody(request));
    const answer = await start(signal);
    if (!isStream(answer)) return Response.json(answer ?? null);
    // `request.signal` would stop following ours once the request was garbage, so ours is passed as well.
    return eventStream(request, { signal, onError: () => {} }, () => endingInProblem(answer));
  }

  const server = createServer((incoming, outgoing) => {
    const left = new AbortController();
    outgoing.once('close', () => left.abort());
    void handle(incoming, left.signal)
      .catch((error: unknown) => Response.json(problemOf(error), { status: statusOf(error) }))
      .then((response) => send(response, outgoing));
  });
  await once(server.listen(options.port, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  // A fragment is never sent, so it stays out of logs and of other sites' referrers.
  return { link: `http://127.0.0.1:${port}/#token=${token}`, close: () => server.close().closeAllConnections() };
}

function isStream(answer: unknown): answer is AsyncGenerator<object> {
  return Symbol.asyncIterator in Object(answer);
}

async function* endingInProblem(events: AsyncGenerator<object>): AsyncGenerator<object> {
  try {
    yield* events;
  } catch (error) {
    yield { type: 'problem', ...problemOf(error) };
  }
}

/** A page that is still sending gets a reset in place of the refusal, so the rest is read and dropped. */
async function readBody(request: Request): Promise<unknown> {
  try {
    const bytes = await buffer(jsonChunks(request, MAX_BODY_BYTES));
    return bytes.length === 0 ? {} : parseJson(bytes);
  } catch (error) {
    await request.body?.pipeTo(new WritableStream());
    throw error;
  }
}

function toRequest(incoming: IncomingMessage, signal: AbortSignal): Request {
  const headers = Object.entries(incoming.headers).map(([name, value]): [string, string] => [name, String(value)]);
  const init = { method: 'POST', headers, body: Readable.toWeb(incoming), duplex: 'half', signal };
  return new Request('http://console', init as RequestInit);
}

async function send({ status, headers, body }: Response, outgoing: ServerResponse): Promise<void> {
  outgoing.writeHead(status, { ...SAFETY_HEADERS, ...Object.fromEntries(headers) }).flushHeaders();
  // It fails only if the page has gone.
  await pipeline((body ?? []) as AsyncIterable<Uint8Array>, outgoing).catch(() => {});
}
