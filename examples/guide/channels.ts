import type { Client } from '@temporalio/client';
import type { Worker } from '@temporalio/worker';
import { localChannel, redisChannel } from 'durable-claude/channels';
import { AgentClient } from 'durable-claude/client';
import { createAgentWorker } from 'durable-claude/worker';
import { weather } from '../weather/agent';

export async function inOneProcess(client: Client): Promise<{ worker: Worker; agents: AgentClient }> {
  // #region local
  const channel = localChannel();
  const worker = await createAgentWorker({ agents: [weather], channel });
  const agents = new AgentClient({ client, channel });
  // #endregion
  return { worker, agents };
}

export async function throughRedis(client: Client): Promise<{ worker: Worker; agents: AgentClient }> {
  // #region redis
  const channel = redisChannel('redis://127.0.0.1:6379'); // in each process
  const worker = await createAgentWorker({ agents: [weather], channel });
  const agents = new AgentClient({ client, channel });
  // #endregion
  return { worker, agents };
}
