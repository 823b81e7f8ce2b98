import { createAgentWorker } from 'durable-claude/worker';
import { weather } from '../weather/agent';

async function main(): Promise<void> {
  // #region worker
  const worker = await createAgentWorker({ agents: [weather] });
  await worker.run();
  // #endregion
}

void main();
