import { createAgentWorker } from 'durable-claude/worker';
import { support } from './readme';

async function main(): Promise<void> {
  // #region worker
  const worker = await createAgentWorker({ agents: [support] });
  await worker.run();
  // #endregion
}

void main();
