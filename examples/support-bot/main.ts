import { once } from 'node:events';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { startOnTemporal, startThrowaway } from './backend';
import { startConsole } from './console';
import { startServer } from './server';
import { database, payments } from './shop';

const SCRIPT_NOTICE =
  'Claude is a script here. Start a conversation with the customerId customer-1, and write “Refund A-1001, it leaks”.';

async function main(): Promise<void> {
  const { port, temporal, claude, data } = parseArgs({
    options: {
      port: { type: 'string', default: '0' },
      temporal: { type: 'boolean' },
      claude: { type: 'boolean' },
      data: { type: 'string', default: '.durable-claude/support-bot' },
    },
  }).values;
  if (claude && !temporal) throw new Error('--claude needs --temporal too.');
  // The shop must remember its refunds for as long as the chats are kept.
  if (temporal) for (const table of [database.refunds, database.requests, payments.made]) table.keepIn(data);

  const backend = await (temporal ? startOnTemporal(claude ? 'real' : 'fake', join(data, 'store')) : startThrowaway());
  try {
    const server = await startServer(backend.agents, Number(port));
    const adminConsole = await startConsole(backend, claude ? undefined : SCRIPT_NOTICE);
    const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
    if (!claude) console.log('Claude is not called: a script with a few rules answers from what the tools return.');
    if (!temporal) console.log('Temporal runs in memory, so conversations end with this process.');
    console.log(`The console shows every conversation, and why it did what it did: ${adminConsole.link}`);
    console.log('The shop holds sample data. Sign in with a link:');
    for (const [account, link] of Object.entries(server.links)) console.log(`  ${account.padEnd(10)}  ${link}`);
    await stopped;
    await Promise.all([server.close(), adminConsole.close()]);
  } finally {
    await backend.close();
  }
}

main().catch((error: Error) => {
  console.error(`The support bot failed: ${error.message}`);
  process.exit(1);
});
