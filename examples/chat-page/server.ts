import { join } from 'node:path';
import { serve } from '@hono/node-server';
import { Client, Connection } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { defineAgent } from 'durable-claude';
import { localChannel } from 'durable-claude/channels';
import { AgentClient } from 'durable-claude/client';
import { chatHandler } from 'durable-claude/http';
import { createAgentWorker } from 'durable-claude/worker';
import { buildSync } from 'esbuild';
import { Hono } from 'hono';

async function main(): Promise<void> {
  const { connectionOptions, namespace } = loadClientConnectConfig();
  const client = new Client({ connection: await Connection.connect(connectionOptions), namespace });

  // #region server
  const assistant = defineAgent({ name: 'assistant', system: 'Answer briefly.' });
  const channel = localChannel();
  const worker = await createAgentWorker({ agents: [assistant], channel });

  const handler = chatHandler({
    agents: new AgentClient({ client, channel }), // your own Temporal client
    agent: 'assistant',
    // Here everyone is the same guest. Take the user from the request's session.
    authorize: (_request, chatId) => ({ id: `guest.${chatId}`, owner: 'guest' }),
  });
  const app = new Hono().all('/api/chat/*', (c) => handler(c.req.raw));
  // #endregion

  const { outputFiles } = buildSync({ entryPoints: [join(__dirname, 'page/main.tsx')], bundle: true, write: false });
  app.get('/', (c) => c.html('<!doctype html><title>Chat</title><div></div><script src="/main.js"></script>'));
  app.get('/main.js', (c) => c.body(outputFiles[0]?.text ?? '', 200, { 'content-type': 'text/javascript' }));
  serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) =>
    console.log(`Open http://127.0.0.1:${port}`),
  );
  await worker.run();
  process.exit();
}

void main();
