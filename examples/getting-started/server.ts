import { serve } from '@hono/node-server';
import { Client, Connection } from '@temporalio/client';
import { AgentClient } from 'durable-claude/client';
import { chatHandler } from 'durable-claude/http';
import { folderStore } from 'durable-claude/stores';
import { buildSync } from 'esbuild';
import { Hono } from 'hono';

const connection = Connection.lazy({ address: process.env.TEMPORAL_ADDRESS ?? '127.0.0.1:7233' });
const handler = chatHandler({
  agents: new AgentClient({ client: new Client({ connection }), store: folderStore('.durable-claude/store') }),
  agent: 'shop',
  // Here everyone is the same guest. In your application, take the user from the request's session.
  authorize: (_request, chatId) => ({ id: `guest.${chatId}`, owner: 'guest' }),
});
const { outputFiles } = buildSync({ entryPoints: ['page.tsx'], bundle: true, jsx: 'automatic', write: false });

const app = new Hono()
  .all('/api/chat/*', (c) => handler(c.req.raw))
  .get('/', (c) => c.html('<!doctype html><title>Tea shop</title><div></div><script src="/page.js"></script>'))
  .get('/page.js', (c) => c.body(outputFiles[0]?.text ?? '', 200, { 'content-type': 'text/javascript' }));
serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3000) }, ({ port }) =>
  console.log(`Open http://127.0.0.1:${port}`),
);
