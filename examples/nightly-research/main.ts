// A Temporal application that researches some topics every night, and writes a briefing to the current folder.
//   npx jiti examples/nightly-research/main.ts
//   temporal schedule trigger --schedule-id nightly-research
import { Client } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection, Worker } from '@temporalio/worker';
import { agentPlugin } from 'durable-claude/worker';
import * as activities from './activities';
import { researcher } from './agent';
import { scheduleResearch } from './schedule';

const TOPICS = ['PostgreSQL', 'Node.js'];

async function main(): Promise<void> {
  const { connectionOptions, namespace } = loadClientConnectConfig();
  const connection = await NativeConnection.connect(connectionOptions);
  // #region worker
  const worker = await Worker.create({
    connection,
    namespace,
    taskQueue: 'research',
    workflowsPath: require.resolve('./workflows'),
    activities,
    plugins: [agentPlugin({ agents: [researcher] })],
  });
  // #endregion
  await scheduleResearch(new Client({ connection, namespace }), 'research', TOPICS);
  await worker.run();
  await connection.close();
}

void main();
