// A process with an earlier release. Each message stops its worker, and starts another if it has settings.
import { DefaultLogger, NativeConnection, Runtime } from '@temporalio/worker';
import { createWorker } from './workers';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const connecting = NativeConnection.connect({ address: process.argv[2] });
let stop;

async function restart({ settings }) {
  await stop?.();
  const worker = settings && (await createWorker(await connecting, settings));
  const running = worker?.run();
  stop = worker && (() => (worker.shutdown(), running));
  process.send('ready');
}

process.on('message', (message: any) => void restart(message));
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
