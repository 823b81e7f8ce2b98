import { DefaultLogger, NativeConnection, Runtime } from '@temporalio/worker';
import { createAgentWorker } from 'durable-claude/worker';
import { fulfilment } from './agent';

Runtime.install({ logger: new DefaultLogger('ERROR') });
// Ends with the demo, however that ends.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));

async function main(): Promise<void> {
  const connection = await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS });
  const worker = await createAgentWorker({ agents: [fulfilment], connection });
  await worker.run();
}

void main();
