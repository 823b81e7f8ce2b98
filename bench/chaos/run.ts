// Plays the plan against real processes, and gathers the evidence.
import { EventEmitter, once, setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { AgentClient } from 'durable-claude/client';
import type { Break } from './breaks';
import { startClaude } from './claude';
import { visit, type Visit } from './customer';
import type { Evidence } from './evidence';
import { aim, strike } from './faults';
import { Fleet } from './fleet';
import { readFamily, type Workflow } from './histories';
import { Ledger } from './ledger';
import { callsOf, type Conversation, type Plan } from './plan';

const WORKERS = 2;
const CONVERSATIONS_AT_ONCE = 20;
/** A carrier that missed its release asks again after 30 seconds. */
const SETTLE_MS = 45_000;

interface RunOptions {
  plan: Plan;
  folder: string;
  breaks: Break[];
  /** What is unfinished by then fails the checks. */
  limitMs: number;
  onFault: (line: string) => void;
}

export async function run(options: RunOptions): Promise<Evidence> {
  const { plan, folder, breaks, limitMs } = options;
  const ledger = new Ledger(join(folder, 'ledger.jsonl'));
  const claude = await startClaude(plan, ledger);
  const settings = { claude: { baseURL: claude.url, apiKey: claude.apiKey }, ledgerFile: ledger.file, breaks };
  const fleet = new Fleet(folder, settings, claude.env({}));
  try {
    await fleet.startServer();
    await Promise.all(Array.from({ length: WORKERS }, () => fleet.startWorker()));
    const client = new Client({ connection: await Connection.connect({ address: fleet.address }) });
    const signal = AbortSignal.timeout(limitMs);
    setMaxListeners(0, signal);
    const setting = {
      agents: new AgentClient({ client }),
      ledger,
      refunds: callsOf(plan).filter(({ tool }) => tool === 'refund'),
      breaks,
      wait: { signal, timeout: limitMs },
    };
    const visits = await play(options, fleet, ledger, signal, (conversation) => visit(setting, conversation));

    const patience = AbortSignal.timeout(SETTLE_MS);
    const workflows: Workflow[] = [];
    for (const { id } of plan.conversations) workflows.push(...(await readFamily(client, id, patience)));
    return {
      plan,
      ledger: ledger.read(),
      workflows,
      visits,
      rejections: claude.rejections,
      accidents: fleet.accidents,
    };
  } finally {
    await fleet.stop();
    await claude.close();
  }
}

/** Conversations and faults wait for each other, so that faults meet load on a machine of any speed. */
async function play(
  { plan, onFault }: RunOptions,
  fleet: Fleet,
  ledger: Ledger,
  signal: AbortSignal,
  converse: (conversation: Conversation) => Promise<Visit>,
): Promise<Visit[]> {
  const { conversations, processFaults } = plan;
  const begun: Promise<Visit>[] = [];
  const ended = new EventEmitter();
  const timeIsUp = once(signal, 'abort');
  let running = 0;

  async function beginUpTo(count: number): Promise<void> {
    for (const conversation of conversations.slice(begun.length, count)) {
      while (running >= CONVERSATIONS_AT_ONCE) await once(ended, 'ended');
      running++;
      begun.push(
        converse(conversation).finally(() => {
          running--;
          ended.emit('ended');
        }),
      );
    }
  }

  await beginUpTo(processFaults[0]?.after ?? Infinity);
  for (const [index, { kind }] of processFaults.entries()) {
    if (signal.aborted) break;
    const beginning = beginUpTo(processFaults[index + 1]?.after ?? Infinity);
    const idle = beginning.then(() => Promise.all(begun));
    const worker = await aim(fleet, kind, idle);
    onFault(`${kind}, with ${running} conversations running and ${begun.length - running} done`);
    await Promise.race([strike(fleet, ledger, kind, worker), timeIsUp]);
    await beginning;
  }
  return Promise.all(begun);
}
