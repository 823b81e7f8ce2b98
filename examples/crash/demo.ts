// Kills a worker in the middle of a tool, starts another, and counts what ran twice.
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Connection } from '@temporalio/client';
import { AgentClient } from 'durable-claude/client';
import { reply, startHarness, type FakeRequest } from 'durable-claude/testing';
import { fulfilment, type Report } from './agent';

const JITI = join(require.resolve('jiti/package.json'), '../lib/jiti-cli.mjs');
const TOOLS = ['reserveStock', 'chargeCard', 'bookCourier'];

/** What happened, as seen from outside the workers. */
const counts = new Map<string, number>();
const count = (what: string): void => void counts.set(what, (counts.get(what) ?? 0) + 1);
const say = (who: string, what: string): void => console.log(`${who.padEnd(10)}${what}`);

function playClaude({ messages }: FakeRequest): ReturnType<typeof reply.text> {
  const done = messages.filter(({ role }) => role === 'assistant').length;
  const tool = TOOLS[done];
  count(`Claude request ${done + 1}`);
  say('Claude', tool ? `calls ${tool}` : 'answers');
  return tool ? reply.call(tool, { orderId: '7' }) : reply.text('Order 7 is paid for and on its way.');
}

function startWorker(name: string, env: NodeJS.ProcessEnv): ChildProcess {
  const worker = fork(JITI, [join(__dirname, 'worker.ts')], { env });
  say(name, `is starting as process ${worker.pid}`);
  worker.on('message', ({ tool, event, idempotencyKey }: Report) => {
    if (event === 'started') count(tool);
    say(name, `${event} ${tool}${event === 'started' ? ` with idempotency key ${idempotencyKey}` : ''}`);
  });
  return worker;
}

async function main(): Promise<void> {
  console.log('Temporal and the workers are real. Claude is a script, and the tools only take time.\n');
  // The harness provides a Temporal server and a fake Claude. Its own worker gets no work, because it polls a task queue
  // of its own. The run goes to the default task queue, which the worker processes poll.
  const { client, claude, close } = await startHarness({ agents: [fulfilment], script: playClaude });
  const env = { ...claude.env({}), TEMPORAL_ADDRESS: (client.connection as Connection).options.address };
  const agents = new AgentClient({ client });

  const first = startWorker('worker 1', env);
  first.on('message', ({ tool }: Report) => tool === 'bookCourier' && first.kill('SIGKILL'));
  const second = once(first, 'exit').then(([, signal]) => {
    say('worker 1', `was killed by ${signal}`);
    return startWorker('worker 2', env);
  });
  const { text } = await agents.run('fulfilment', { message: 'Ship order 7.', timeout: '2m' });

  console.log(`\nThe answer: ${text}\n\nTimes started:`);
  for (const [what, times] of counts) console.log(`  ${what.padEnd(18)}${times}`);

  (await second).kill('SIGKILL');
  await close();
}

main().catch((error: Error) => {
  console.error(`The demo failed: ${error.message}`);
  process.exit(1);
});
