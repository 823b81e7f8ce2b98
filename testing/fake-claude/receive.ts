import type { IncomingMessage } from 'node:http';
import { Rejection } from './errors';
import type { FakeRequest } from './script';

const MAX_BODY_BYTES = 32 * 1024 * 1024;

/** Reads to the end even past the limit, so that the client gets the 413 and not a broken pipe. */
export async function readBody(incoming: IncomingMessage): Promise<FakeRequest | Rejection> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of incoming as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (bytes > MAX_BODY_BYTES)
    return new Rejection(`The request has ${bytes} bytes, which exceeds the 32 MB maximum.`, 413);
  try {
    const body: unknown = JSON.parse(Buffer.concat(chunks).toString());
    return typeof body === 'object' && body !== null
      ? (body as FakeRequest)
      : new Rejection('The request body must be a JSON object.');
  } catch {
    return new Rejection('The request body is not valid JSON.');
  }
}

/** The keys in a request. The API takes one in either of two headers. */
export function keysOf({ headers }: IncomingMessage): string[] {
  const bearer = /^Bearer (.*)$/.exec(headers.authorization ?? '')?.[1];
  return [headers['x-api-key'], bearer].filter((key) => typeof key === 'string');
}

export function checkRouteAndKey(incoming: IncomingMessage, accepted: ReadonlySet<string>): void {
  const { method, url = '' } = incoming;
  if (method !== 'POST' || url.split('?')[0] !== '/v1/messages') {
    throw new Rejection(`The fake Claude serves POST /v1/messages, not ${method} ${url}.`, 404);
  }
  if (!keysOf(incoming).some((key) => accepted.has(key))) {
    throw new Rejection('The API key is invalid.', 401);
  }
}
