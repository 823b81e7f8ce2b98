// One worker process, of this checkout or of 0.1.0. It tells its parent when it is ready, and each tool that it starts.
import Anthropic from '@anthropic-ai/sdk';
import { DefaultLogger, NativeConnection, Runtime } from '@temporalio/worker';
import * as library from 'durable-claude';
import { createAgentWorker, type AgentWorkerOptions } from 'durable-claude/worker';
import type { Break } from './breaks';
import { Ledger } from './ledger';
import { HOUSE_KEY, keyOf } from './names';
import { currentAttempt, shopAgent, type Customer, type Release } from './shop';

export interface WorkerSettings {
  address: string;
  claudeUrl: string;
  redisUrl: string;
  ledgerFile: string;
  release: number;
  breaks: Break[];
}

type Own = Pick<AgentWorkerOptions, 'agents' | 'anthropic' | 'channel' | 'identity'>;

function clientWith(apiKey: string, { claudeUrl, breaks }: WorkerSettings): Anthropic {
  const labelledFetch: typeof fetch = (url, init) => {
    const headers = new Headers(init?.headers);
    headers.set('x-attempt', JSON.stringify(currentAttempt()));
    const body = init?.body as string | undefined;
    return fetch(url, {
      ...init,
      headers,
      body: breaks.includes('requests') ? body?.replace('You work', `At ${Date.now()}, you work`) : body,
    });
  };
  return new Anthropic({ baseURL: claudeUrl, apiKey, fetch: labelledFetch });
}

/** Histories name the worker that did each thing, so its identity says which library it really loaded. */
async function optionsFor(release: Release, settings: WorkerSettings): Promise<Own> {
  const shop = shopAgent(release);
  if (!('handOff' in library))
    return { identity: `0.1.0 ${process.pid}`, agents: [shop], anthropic: clientWith(HOUSE_KEY, settings) };

  const { redisChannel } = await import('durable-claude/channels');
  const { tenantAgents } = await import('./tenant-agents.js');
  let firstTenant: string | undefined;
  return {
    identity: `current ${process.pid}`,
    agents: [shop, ...tenantAgents(release)],
    anthropic({ context: { tenant } }: { context: Customer }) {
      firstTenant ??= tenant;
      return clientWith(keyOf(settings.breaks.includes('keys') ? tenant && firstTenant : tenant), settings);
    },
    channel: redisChannel(settings.redisUrl),
  };
}

async function main(settings: WorkerSettings): Promise<void> {
  const { address, ledgerFile, release, breaks } = settings;
  const worker = await createAgentWorker({
    ...(await optionsFor({ number: release, ledger: new Ledger(ledgerFile), breaks }, settings)),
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
