// Runs one turn whose every payload is encrypted before it reaches Temporal.
//   PAYLOAD_KEY=$(openssl rand -base64 32) npx jiti examples/encryption/main.ts "Hello"
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { defineAgent } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { createAgentWorker } from 'durable-claude/worker';
import { aesGcmCodec } from './codec';

const assistant = defineAgent({ name: 'assistant' });
const taskQueue = 'encrypted-agents';

async function main(message = 'Hello'): Promise<void> {
  const { connectionOptions, namespace } = loadClientConnectConfig();
  const connection = await Connection.connect(connectionOptions);
  // #region converter
  const key = Buffer.from(process.env.PAYLOAD_KEY ?? '', 'base64');
  const dataConverter = { payloadCodecs: [aesGcmCodec({ PAYLOAD_KEY: key }, 'PAYLOAD_KEY')] };

  const worker = await createAgentWorker({ agents: [assistant], taskQueue, dataConverter });
  const agents = new AgentClient({ client: new Client({ connection, namespace, dataConverter }), taskQueue });
  // #endregion
  const id = `encrypted-${randomUUID()}`;
  const { text } = await worker.runUntil(agents.run('assistant', { message, id }));
  console.log(JSON.stringify({ id, text }));
  await connection.close();
}

void main(process.argv[2]);
