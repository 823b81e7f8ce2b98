// Holds a conversation of two turns, and prints the trace of each.
//   npx jiti examples/telemetry/main.ts
import { randomUUID } from 'node:crypto';
import { InMemorySpanExporter, SimpleSpanProcessor, type ReadableSpan } from '@opentelemetry/sdk-trace-node';
import { Client, Connection } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { defineAgent, defineTool } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { createAgentWorker } from 'durable-claude/worker';
import { z } from 'zod';
import { startTracing } from './tracing';

const clock = defineTool({ name: 'clock', description: 'The time now.', input: z.object({}), run: () => new Date() });
const assistant = defineAgent({ name: 'assistant', tools: [clock] });
const taskQueue = 'traced-agents';

async function main(): Promise<void> {
  const { connectionOptions, namespace } = loadClientConnectConfig();
  const connection = await Connection.connect(connectionOptions);
  const exporter = new InMemorySpanExporter();
  // #region plugins
  const plugins = [startTracing(new SimpleSpanProcessor(exporter))];
  const worker = await createAgentWorker({ agents: [assistant], taskQueue, plugins });
  const agents = new AgentClient({ client: new Client({ connection, namespace, plugins }), taskQueue });
  // #endregion

  await worker.runUntil(async () => {
    const chat = agents.conversation('assistant', { id: `traced-${randomUUID()}` });
    for (const message of ['Hello', 'What time is it?']) await (await chat.send(message)).result();
    await chat.close();
  });
  await connection.close();
  printTree(exporter.getFinishedSpans());
}

function printTree(spans: ReadableSpan[], parentId?: string, indent = ''): void {
  for (const span of spans.filter(({ parentSpanId }) => parentSpanId === parentId)) {
    console.log(indent + span.name);
    printTree(spans, span.spanContext().spanId, `${indent}  `);
  }
}

void main();
