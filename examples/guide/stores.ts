import { S3Client } from '@aws-sdk/client-s3';
import type { Client } from '@temporalio/client';
import type { Worker } from '@temporalio/worker';
import { AgentClient } from 'durable-claude/client';
import { folderStore, s3Store, type Store } from 'durable-claude/stores';
import { createAgentWorker } from 'durable-claude/worker';
import { weather } from '../weather/agent';

export async function withFolder(client: Client): Promise<{ worker: Worker; agents: AgentClient }> {
  // #region folder
  const store = folderStore('/data/agents');
  const worker = await createAgentWorker({ agents: [weather], store });
  const agents = new AgentClient({ client, store });
  // #endregion
  return { worker, agents };
}

export function inBucket(): Store {
  // #region s3
  const store = s3Store({ client: new S3Client(), bucket: 'agents', prefix: 'production' });
  // #endregion
  return store;
}
