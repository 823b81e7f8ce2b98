// What a web framework would provide.
import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { extname, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { z } from 'zod';

const MAX_BODY_BYTES = 32_000;

const CONTENT_TYPES: Record<string, string> = { '.html': 'text/html', '.mjs': 'text/javascript', '.css': 'text/css' };

export interface Route {
  method: 'GET' | 'POST';
  path: RegExp;
  /** `captured` is the path's first group. */
  handle(request: IncomingMessage, response: ServerResponse, captured: string): Promise<void> | void;
}

export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export async function readJson<T>(request: IncomingMessage, schema: z.ZodType<T>): Promise<T> {
  // This blocks cross-site requests: another site's form cannot send this type, and browsers do not let its scripts do
  // so.
  if (request.headers['content-type']?.split(';')[0] !== 'application/json') {
    throw new HttpError(415, 'Send the body as application/json.');
  }
  if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
    throw new HttpError(413, `The body needs a Content-Length of at most ${MAX_BODY_BYTES} bytes.`);
  }
  const body = await json(request).catch(() => {
    throw new HttpError(400, 'The body is not valid JSON.');
  });
  const parsed = schema.safeParse(body);
  if (!parsed.success) throw new HttpError(400, z.prettifyError(parsed.error));
  return parsed.data;
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

export async function sendFile(response: ServerResponse, name: string): Promise<void> {
  const content = await readFile(join(__dirname, 'public', name));
  response.writeHead(200, { 'content-type': `${CONTENT_TYPES[extname(name)]}; charset=utf-8` }).end(content);
}

/** Server-sent events. The signal aborts when the reader leaves. */
export async function sendEvents(
  response: ServerResponse,
  events: (signal: AbortSignal) => AsyncIterable<unknown>,
): Promise<void> {
  const left = new AbortController();
  response.on('close', () => left.abort());
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write('retry: 1000\n\n');
  try {
    for await (const event of events(left.signal)) response.write(`data: ${JSON.stringify(event)}\n\n`);
  } catch (error) {
    if (!left.signal.aborted) throw error;
  }
  response.end();
}
