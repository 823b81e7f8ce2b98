// One worker process. It tells its parent when it is ready, and the name of each tool that it starts.
import Anthropic from '@anthropic-ai/sdk';
import { DefaultLogger, NativeConnection, Runtime } from '@temporalio/worker';
import { createAgentWorker } from 'durable-claude/worker';
import { currentAttempt, shopAgent } from './agent';
import type { Break } from './breaks';
import { Ledger } from './ledger';

export interface WorkerSettings {
  address: string;
  claude: { baseURL: string; apiKey: string };
  ledgerFile: string;
  release: number;
  breaks: Break[];
}

async function main({ address, claude, ledgerFile, release, breaks }: WorkerSettings): Promise<void> {
  const labelledFetch: typeof fetch = (url, init) => {
    const headers = new Headers(init?.headers);
    headers.set('x-attempt', JSON.stringify(currentAttempt()));
    const body = init?.body as string;
    return fetch(url, {
      ...init,
      headers,
      body: breaks.includes('requests') ? body.replace('You work', `At ${Date.now()}, you work`) : body,
    });
  };
  const worker = await createAgentWorker({
    agents: [shopAgent(release, new Ledger(ledgerFile), breaks)],
    anthropic: new Anthropic({ ...claude, fetch: labelledFetch }),
    connection: await NativeConnection.connect({ address }),
    // Both are far below their defaults, so that rollovers are common and a SIGTERM cuts work short.
    rollover: { events: 80, bytes: 200_000 },
    shutdownGraceTime: '200ms',
  });
  process.send?.('ready');
  await worker.run();
  process.exit(0);
}

Runtime.install({ logger: new DefaultLogger('WARN') });
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
void main(JSON.parse(process.argv[2] as string) as WorkerSettings);
