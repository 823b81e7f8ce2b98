import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import type { AgentClient } from 'durable-claude/client';
import { build } from 'esbuild';
import { Hono } from 'hono';
import { csrf } from 'hono/csrf';
import { secureHeaders } from 'hono/secure-headers';
import { api } from './api';
import { signIn, signInLinks } from './sessions';

const HTML = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Support</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="stylesheet" href="/style.css">
<div id="root"></div><script src="/main.js"></script></html>`;

interface SupportServer {
  origin: string;
  /** By account id. */
  links: Record<string, string>;
  close(): Promise<void>;
}

/** It keeps nothing about a conversation: all of that is in Temporal and the store. */
export async function startServer(agents: AgentClient, port = 0): Promise<SupportServer> {
  const entryPoints = ['main.tsx', 'style.css'].map((name) => join(__dirname, 'page', name));
  const { outputFiles } = await build({ entryPoints, bundle: true, minify: true, write: false, outdir: 'page' });
  const [script = '', style = ''] = outputFiles.map(({ text }) => text);
  const app = new Hono()
    .use(secureHeaders({ contentSecurityPolicy: { defaultSrc: ["'self'"], frameAncestors: ["'none'"] } }), csrf())
    .route('/', signIn)
    .route('/api', api(agents))
    .get('/main.js', (c) => c.body(script, 200, { 'content-type': 'text/javascript; charset=utf-8' }))
    .get('/style.css', (c) => c.body(style, 200, { 'content-type': 'text/css' }))
    .on('GET', ['/', '/staff', '/stale-link'], (c) => c.html(HTML));

  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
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
