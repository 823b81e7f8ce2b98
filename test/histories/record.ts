// Records a history of each path that has none under the given label: `npm run record -- 0.2.0`.
// A released history is never recorded again. If it fails to replay, gate the change with `patched`.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { defineAgent, defineTool, subAgent } from 'durable-claude';
import { fault, reply, startHarness } from 'durable-claude/testing';
import { z } from 'zod';

const LARGE = 'large '.repeat(50_000);
const tool = (name, run, options = {}) => defineTool({ name, description: name, input: z.object({}), run, ...options });
const calls = (...names) =>
  reply.calls(
    names.map((name) => ({ name, input: {} })),
    { thinking: 'Work to do.' },
  );
const answer = async (chat, message, options?) => (await chat.send(message, options)).result();

const tools = [
  tool('quick', () => 'ok'),
  tool('local', () => 'ok', { local: true }),
  tool('long', () => 'long '.repeat(1000)),
  tool('large', () => LARGE),
  tool('endless', (_input, { signal }) => sleep(60_000, 'ok', { signal })),
  tool('pay', () => 'paid', { approval: { timeout: '1h' }, atMostOnce: true }),
  tool('hurry', () => 'paid', { approval: { timeout: 300 } }),
];
const helper = defineAgent({ name: 'helper', tools });

/** Sends a message, and calls `react` with each of the turn's events. */
async function follow(chat, react) {
  const turn = await chat.send('Go');
  for await (const event of turn.events()) await react(event);
}

const decide = (chat, verdicts) => (event) => {
  if (event.type === 'blocked') return chat.resume();
  if (event.type === 'approval' && event.tool === 'pay') return chat[verdicts.shift()](event.id, { by: 'finance' });
};

/**
 * Rolls over in the middle of a turn, with a decision, a container, a queued message and a close in the state.
 * With this much padding, 0.1.0's state is exactly as large as a run's input may be.
 */
const INLINE_PADDING = 195_053;
const fullState = (padding) => ({
  agent: {
    system: 'The prompt that was pinned.',
    tools: [tool('pay', (_input, { callId }) => 'x'.repeat(callId === 'large' ? padding : 1), { approval: true })],
    prices: { 'claude-sonnet-5-6': { input: 2, output: 10 } },
  },
  worker: { rollover: { bytes: 100_000 } },
  context: { tenant: 'first' },
  script: [
    reply.text('One', { thinking: 'Easy.' }),
    reply.calls([{ name: 'pay', input: {}, id: 'large' }], {
      text: 'Paying.',
      message: { container: { id: 'container_1', expires_at: '2020-01-01T00:00:00Z' } },
    }),
    'Paid',
    'Three',
  ],
  async drive(chat) {
    await answer(chat, 'First', { messageId: 'first' });
    const turn = await chat.send('Second', { messageId: 'second' });
    for await (const event of turn.events()) {
      if (event.type !== 'approval') continue;
      await chat.send('Third', { messageId: 'third' });
      await chat.close();
      await chat.approve(event.id, { by: 'finance' });
    }
  },
});

const PATHS = {
  'parallel-calls': {
    script: [calls('quick', 'local', 'long', 'unknown'), 'Done'],
    drive: (chat, agents) => agents.run('recorded', { id: chat.id, message: 'Go' }),
  },
  approval: {
    script: [calls('pay', 'pay', 'hurry'), 'Done'],
    drive: (chat) => follow(chat, decide(chat, ['deny', 'approve'])),
  },
  stop: {
    script: [calls('quick', 'endless'), 'Done'],
    async drive(chat) {
      await follow(chat, (event) => event.type === 'result' && event.tool === 'quick' && chat.stop());
      await answer(chat, 'Next');
    },
  },
  blocked: { script: [fault.status(401), 'Done'], drive: (chat) => follow(chat, decide(chat, [])) },
  'paged-value': { script: [calls('large'), LARGE], drive: (chat) => answer(chat, LARGE) },
  rollover: {
    worker: { rollover: { events: 20 } },
    script: [calls('quick'), calls('large'), calls('quick'), 'Done'],
    drive: (chat) => answer(chat, 'Go'),
  },
  'largest-inline-state': fullState(INLINE_PADDING),
  'smallest-carried-state': fullState(INLINE_PADDING + 1),
  compaction: {
    agent: { contextWindow: 3400, onCompact() {} },
    // The summary is written in two parts.
    script: [calls('long'), calls('long'), 'A summary', 'A fuller summary', 'Done'],
    drive: (chat) => answer(chat, 'Go'),
  },
  'sub-agent': {
    script: [reply.call('helper', { task: 'Pay' }), fault.status(402), calls('pay'), 'Paid', 'Done'],
    drive: (chat) => follow(chat, decide(chat, ['approve'])),
  },
  'steer-and-upgrade': {
    worker: { searchAttributes: true },
    script: [calls('pay'), fault.truncatedCall('quick', '{'), fault.status(400), 'Done'],
    async drive(chat) {
      await follow(chat, async (event) => {
        if (event.type !== 'approval') return;
        await chat.send('And this', { steer: true });
        await chat.upgrade();
        await chat.approve(event.id);
      });
      await answer(chat, 'Next');
    },
  },
};

async function record(folder, name, { agent, worker, context, script, drive }: any) {
  const recorded = defineAgent({
    name: 'recorded',
    tools: [...tools, subAgent(helper, { description: 'Helps.' })],
    limits: { maxResultChars: LARGE.length },
    ...agent,
  });
  const harness = await startHarness({
    agents: [recorded],
    script,
    taskQueue: 'recorded',
    identity: 'worker',
    ...worker,
  });
  const chat = harness.agents.conversation('recorded', { id: name, context });
  await drive(chat, harness.agents);
  await chat.close();
  // The list of runs lags behind them.
  await sleep(3000);
  const runs = [];
  for await (const run of harness.client.workflow.list()) runs.push(run);
  mkdirSync(folder, { recursive: true });
  for (const [index, { workflowId, runId }] of runs.sort((a, b) => a.startTime - b.startTime).entries()) {
    const json = historyToJSON(await harness.client.workflow.getHandle(workflowId, runId).fetchHistory());
    // Identities hold the name of the machine.
    const nameless = JSON.stringify(JSON.parse(json), (key, value) => (key === 'identity' ? undefined : value));
    writeFileSync(join(folder, `${index + 1}.json.gz`), gzipSync(nameless));
  }
  await harness.close();
  console.log(`${name}: ${runs.length} runs`);
}

async function main(label) {
  if (!label) throw new Error('Give a label for the new histories, such as the next version.');
  for (const [name, path] of Object.entries(PATHS)) {
    const folder = join(__dirname, label, name);
    if (!existsSync(folder)) await record(folder, name, path);
  }
}

void main(process.argv[2]);
