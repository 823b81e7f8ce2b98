import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { AgentError, type AgentClient, type AgentErrorCode } from 'durable-claude/client';
import { customerRoutes } from './customer-routes';
import { HttpError, sendFile, sendJson, type Route } from './http';
import { signInLinks, signInRoute } from './sessions';
import { staffRoutes } from './staff-routes';

const STATUSES: Partial<Record<AgentErrorCode, number>> = {
  invalid_input: 400,
  not_found: 404,
  unknown_approval: 404,
  already_decided: 409,
  closed: 410,
  queue_full: 429,
  timeout: 503,
};

const PAGES: Route[] = [
  { method: 'GET', path: /^\/$/, handle: (_request, response) => sendFile(response, 'chat.html') },
  { method: 'GET', path: /^\/staff$/, handle: (_request, response) => sendFile(response, 'staff.html') },
  {
    method: 'GET',
    path: /^\/(chat\.mjs|staff\.mjs|api\.mjs|style\.css)$/,
    handle: (_request, response, name) => sendFile(response, name),
  },
];

export interface SupportServer {
  origin: string;
  /** By account id. */
  links: Record<string, string>;
  close(): Promise<void>;
}

/** It keeps nothing about a conversation: all of that is in Temporal. */
export async function startServer(agents: AgentClient, port = 0): Promise<SupportServer> {
  const routes = [...PAGES, signInRoute, ...customerRoutes(agents), ...staffRoutes(agents)];
  const server = createServer((request, response) => {
    serve(routes, request, response).catch((error: unknown) => fail(response, error));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    origin,
    links: signInLinks(origin),
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

async function serve(routes: Route[], request: IncomingMessage, response: ServerResponse): Promise<void> {
  response.setHeader('content-security-policy', "default-src 'self'; frame-ancestors 'none'");
  response.setHeader('x-content-type-options', 'nosniff');
  response.setHeader('cache-control', 'no-store');
  const [path = ''] = (request.url ?? '').split('?');
  for (const route of routes) {
    const match = route.method === request.method && route.path.exec(path);
    if (match) return route.handle(request, response, match[1] ?? '');
  }
  throw new HttpError(404, 'There is no such page.');
}

function fail(response: ServerResponse, error: unknown): void {
  const status = error instanceof HttpError ? error.status : error instanceof AgentError && STATUSES[error.code];
  if (!status) console.error(error);
  // A page reconnects when its stream ends early.
  if (response.headersSent) response.end();
  else sendJson(response, status || 500, { error: status ? (error as Error).message : 'Something went wrong.' });
}
