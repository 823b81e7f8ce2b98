// The worker and the client behind the server.
import { Client, Connection } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { AgentClient } from 'durable-claude/client';
import { startFakeClaude, startHarness } from 'durable-claude/testing';
import { createAgentWorker } from 'durable-claude/worker';
import { support } from './agent';
import { fakeScript } from './fake-script';

const taskQueue = 'support-bot';

export interface Backend {
  agents: AgentClient;
  close(): Promise<void>;
}

/** A Temporal server in memory, and the fake Claude. */
export function startThrowaway(): Promise<Backend> {
  return startHarness({ agents: [support], script: fakeScript });
}

/** Your own Temporal, found by `TEMPORAL_ADDRESS` and the rest. */
export async function startOnTemporal(claude: 'real' | 'fake'): Promise<Backend> {
  const { connectionOptions, namespace } = loadClientConnectConfig();
  const connection = await Connection.connect(connectionOptions);
  const fake = claude === 'fake' ? await startFakeClaude({ script: fakeScript, record: false }) : undefined;
  const worker = await createAgentWorker({ agents: [support], taskQueue, anthropic: fake?.client() });
  const running = worker.run();
  return {
    agents: new AgentClient({ client: new Client({ connection, namespace }), taskQueue }),
    async close() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
      await running;
      await Promise.all([connection.close(), fake?.close()]);
    },
  };
}
