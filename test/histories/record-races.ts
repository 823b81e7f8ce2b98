// Records histories in which many events share one workflow task: `npx jiti test/histories/record-races.ts FOLDER [AGENT...]`.
// The order of the commands in such a task depends on how many awaits lead to each, which no quiet history shows.
// It uses what the loaded release has: outside and background waits, edits, guards, hand-offs, rewinds and batches came
// with 0.2.0. Timing differs in every run, so it has no seed.
import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { BaseVMWorkflow } from '@temporalio/worker/lib/workflow/vm-shared';
import { Decline, defineAgent, defineTool, handOff, subAgent, wakeUp, workflowTool } from 'durable-claude';
import { fault, reply, startHarness } from 'durable-claude/testing';
import { z } from 'zod';
import { saveHistories } from './save';

const CONVERSATIONS = 48;
const AT_ONCE = 16;
const CONVERSATION_MS = 20_000;

const oneIn = (count) => randomInt(count) === 0;
const pick = (choices) => choices[randomInt(choices.length)];

// While a task is slow, events pile up for the next one.
const prototype: any = BaseVMWorkflow.prototype;
const { activate } = prototype;
prototype.activate = async function (activation) {
  if (!activation.isReplaying && !activation.jobs.some((job) => job.queryWorkflow)) await sleep(randomInt(700));
  return activate.call(this, activation);
};

async function run() {
  await sleep(randomInt(900));
  if (oneIn(8)) throw new Error('Broken');
  return oneIn(40) ? 'large '.repeat(50_000) : 'ok';
}

const tool = (name, options = {}) => defineTool({ name, description: name, input: z.object({}), run, ...options });
const once = { retry: { maximumAttempts: 1 } };
const ownTools = [
  tool('plain', once),
  tool('local', { local: true, run: () => 'ok' }),
  tool('pay', { approval: true, atMostOnce: true }),
  tool('hurry', { approval: { timeout: 2500 }, ...once }),
  tool('maybe', { approval: { when: () => oneIn(2) }, ...once }),
];
const helper = defineAgent({ name: 'helper', tools: ownTools });
const tools = [...ownTools, subAgent(helper, { description: 'Helps.' })];
const agents = [
  defineAgent({ name: 'wide', tools, limits: { maxResultChars: 300_000 } }),
  defineAgent({
    name: 'narrow',
    tools,
    limits: { maxParallelCalls: 2 },
    onApprovalRequest: () => sleep(randomInt(1500)),
  }),
  defineAgent({ name: 'ordered', tools, parallelCalls: false, limits: { maxSteps: 3 } }),
  defineAgent({
    name: 'forgetful',
    tools: ownTools.slice(0, 2),
    contextWindow: 400,
    onCompact: () => sleep(randomInt(900)),
  }),
];
const hasLaterAgents = handOff !== undefined;

function laterAgents() {
  const input = z.object({ cents: z.int().optional() });
  const external = (name, options, work?) =>
    tool(name, { run: work, ...once, external: { result: z.string(), ...options } });
  const waiting = [
    tool('edit', { input, approval: true, ...once }),
    external('sign', {}),
    external('lapse', { timeout: 2500 }, run),
    external('ship', { background: true }, run),
    external('post', { background: true, timeout: 3000 }),
    wakeUp({ max: '1 day' }),
    // No worker polls that queue, so the workflow is cancelled when its time is up.
    workflowTool({
      name: 'child',
      description: 'child',
      input,
      workflowType: 'absent',
      taskQueue: 'absent',
      timeout: 2000,
    }),
  ];
  const judge = async (value) => {
    await sleep(randomInt(500));
    if (oneIn(8)) throw new Decline('No.');
    return oneIn(2) ? value : undefined;
  };
  const guards = {
    onMessage: () => judge({ note: 'A note.' }),
    onReply: ({ text }) => judge(text ? { text: text.toUpperCase() } : undefined),
    wrapCall: (_call, next) => judge(undefined).then(() => next()),
    onTurnEnd: () => sleep(randomInt(1500)),
  };
  const clerk = defineAgent({ name: 'clerk', tools: waiting.slice(0, 3) });
  const guarded = defineAgent({ name: 'guarded', tools: [...ownTools.slice(0, 3), ...waiting], ...guards });
  return [
    guarded,
    defineAgent({ name: 'waiting', tools: [...waiting, subAgent(clerk, { description: 'Helps.' })] }),
    defineAgent({
      name: 'front',
      tools: [ownTools[0], waiting[3], handOff(guarded, { description: 'Takes over.' })],
      fallbackModels: ['claude-haiku-5-5'],
    }),
    defineAgent({ name: 'batched', tools: [ownTools[0], waiting[4]], batch: { within: '15s' } }),
  ];
}
if (hasLaterAgents) agents.push(...laterAgents());

const INPUTS = { helper: { task: 'Go' }, clerk: { task: 'Go' }, wake_up: { after: '2 seconds', note: 'Check.' } };

function script({ system, messages, tools: offered }) {
  if (oneIn(15)) return pick([fault.status(401), fault.status(529), fault.cut('Half')]);
  if (JSON.stringify([system, messages.at(-1)]).includes('You summarise'))
    return oneIn(5) ? fault.status(400) : 'A summary';
  if (JSON.stringify(messages.at(-1)).includes('tool_result') && !oneIn(4)) return 'Done';
  const names = Array.from({ length: randomInt(1, 6) }, () => pick(offered).name);
  return reply.calls(names.map((name) => ({ name, input: INPUTS[name] ?? {} })));
}

/** Many of these requests come too late or twice, and are refused. */
async function pester(chat, agent) {
  const options = { timeout: 5000 };
  const attempt = (request) => request.catch(() => undefined);
  await attempt(chat.send('Go', options));
  for (const end = Date.now() + CONVERSATION_MS; Date.now() < end; await sleep(randomInt(1000))) {
    const { approvals = [], waiting = [], status, blocked } = (await attempt(chat.state(options))) ?? {};
    for (const { id } of [...approvals, ...approvals])
      if (oneIn(2)) void attempt(chat[oneIn(4) ? 'deny' : 'approve'](id, options));
    if (status === 'idle' || oneIn(14)) void attempt(chat.send('More', { steer: oneIn(2), ...options }));
    if (oneIn(20)) void attempt(chat.stop(options));
    // A compaction is brief, so it takes more upgrades for one to meet it.
    if (oneIn(agent === 'forgetful' ? 2 : 12)) void attempt(chat.upgrade(options));
    if (oneIn(80)) void attempt(chat.close(options));
    if (blocked) void attempt(chat.resume(options));
    if (!hasLaterAgents) continue;
    for (const { id } of approvals)
      if (oneIn(2)) void attempt(chat.approve(id, { input: { cents: oneIn(3) ? 'many' : 1 }, ...options }));
    for (const { id } of [...waiting, ...waiting])
      if (oneIn(3))
        void attempt(oneIn(4) ? chat.reject(id, 'No.', options) : chat.resolve(id, pick(['ok', 'ok', 1]), options));
    if (oneIn(8)) void attempt(chat.turns(options).then((turns) => chat.rewind(pick(turns).id, options)));
  }
}

/** `names` are the agents to talk to. By default it is all of them. */
async function main(folder, ...names) {
  if (!folder || existsSync(folder)) throw new Error('Give a new folder for the histories.');
  const worker = { debugMode: true, maxConcurrentWorkflowTaskExecutions: 200, rollover: { events: 100 } };
  const harness = await startHarness({ agents, script, taskQueue: 'recorded', identity: 'worker', ...worker });
  let begun = 0;
  const converse = async () => {
    while (begun < CONVERSATIONS) {
      const name = pick(names.length > 0 ? names : agents.map((agent) => agent.name));
      await pester(harness.agents.conversation(name, { id: `race-${++begun}` }), name);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, converse));
  console.log(`${await saveHistories(harness.client, folder)} runs`);
  await harness.close();
}

void main(process.argv[2], ...process.argv.slice(3));
