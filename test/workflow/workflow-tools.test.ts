import { defineAgent, subAgent, ToolError, workflowTool } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { createPlugin } from '../../dist/worker/plugin';
import { startHostWorker } from '../fixtures/host/support';
import { answer, collect, eventually, newId, resultsIn, setUp, stage, untilWaiting } from '../support';

const input = z.looseObject({
  fails: z.union([z.boolean(), z.literal('raw')]).optional(),
  hangs: z.boolean().optional(),
  repeat: z.number().optional(),
});
const fulfil = (options = {}) =>
  workflowTool({ name: 'fulfil', description: 'Ships an order.', input, workflowType: 'fulfil', ...options });
const calls = (...inputs) => reply.calls(inputs.map((each) => ({ name: 'fulfil', input: each })));

const activities = {
  leaks: () => Promise.reject(new RangeError('postgres://app:secret@db')),
  explains: () => Promise.reject(new ToolError('No such address')),
};

async function host(tools, script, context?) {
  const staged = await stage({ script });
  const agents = [defineAgent({ name: 'test', tools })];
  const plugins = [createPlugin({ agents, anthropic: staged.claude.client() }, true)];
  await startHostWorker({ taskQueue: staged.taskQueue, plugins, activities });
  return { ...staged, chat: staged.agents.conversation('test', { id: newId(), context }) };
}

/** Waits until the first child of a workflow has started. */
async function childOf(client, id) {
  const started = await eventually(async () =>
    (await client.workflow.getHandle(id).fetchHistory()).events.find(
      (event) => event.childWorkflowExecutionStartedEventAttributes,
    ),
  );
  return client.workflow.getHandle(started.childWorkflowExecutionStartedEventAttributes.workflowExecution.workflowId);
}
const untilCancelled = (child) => eventually(async () => (await child.describe()).status.name === 'CANCELLED');

test('Claude gets the workflow’s result, or its failure', async () => {
  const args = (given, { context }) => [given, context.tenant];
  const script = [calls({}, { fails: true }, { repeat: 205_000 }, { repeat: 'twice' }), 'Done'];
  const { chat, claude } = await host([fulfil({ args })], script, { tenant: 't-1' });
  await answer(chat, 'Go');
  expect(resultsIn(claude.requests[1])).toMatchObject([
    { content: '{"shipped":"x","rest":["t-1"]}' },
    { is_error: true, content: expect.stringContaining('Out of stock') },
    { is_error: true, content: expect.stringMatching(/The workflow finished.*the limit is 200 KB/) },
    { is_error: true, content: expect.stringContaining('Invalid input') },
  ]);
});

test('an error of its activities reaches Claude as a tool’s would, and a long result keeps its end', async () => {
  const failures = [{ activity: 'leaks' }, { activity: 'explains' }, { local: 'leaks' }, { fails: 'raw' }];
  const script = [calls(...failures, { repeat: 150_000 }), 'Done'];
  const { chat, claude } = await host([fulfil()], script);
  const events = await collect((await chat.send('Go')).events());
  const failed = 'The workflow did not finish, and may have done part of its work';
  expect(resultsIn(claude.requests[1]).map(({ content }) => content)).toEqual([
    `${failed}: ActivityFailure, RangeError`,
    `${failed}: No such address`,
    `${failed}: RangeError`,
    `${failed}: TypeError`,
    expect.stringMatching(/^{"shipped":"x+\n\n\[Truncated.*\n\nx+","rest":\[\]}$/),
  ]);
  expect(JSON.stringify(events)).not.toContain('secret');
});

test('a stop, an expiry or a rejection cancels it, and no value can stand in for its result', async () => {
  const script = ({ messages }) => (messages.at(-1).content === 'Go' ? calls({ hangs: true }) : 'Done');
  const { agents, client } = await host([fulfil({ timeout: '1 hour' })], script);
  const endings = [
    ['stopped this call while it ran', (chat) => chat.stop()],
    [
      'did not finish in time',
      (chat) => client.workflow.getHandle(chat.id).executeUpdate('advance', { args: [3600_000] }),
    ],
    ['rejected: Not needed', (chat, id) => chat.reject(id, 'Not needed')],
    ['did not finish, and may have', (_chat, _id, child) => child.cancel()],
  ] as const;
  for (const [told, end] of endings) {
    const chat = agents.conversation('test', { id: newId() });
    const turn = await chat.send('Go');
    const [{ id, kind }] = await untilWaiting(chat, 1);
    expect(kind).toBe('workflow');
    await expect(chat.resolve(id, 'shipped')).rejects.toMatchObject({ code: 'invalid_input' });
    const child = await childOf(client, chat.id);
    await end(chat, id, child);
    await untilCancelled(child);
    await turn.result().catch((error) => expect(error.code).toBe('stopped'));
    expect(JSON.stringify(await chat.transcript())).toContain(told);
  }
});

test('a sub-agent’s runs on another task queue, and a stop at the top cancels it', async () => {
  const taskQueue = newId();
  await startHostWorker({ taskQueue });
  const clerk = defineAgent({ name: 'clerk', tools: [fulfil({ taskQueue })] });
  const { chat, claude, client } = await setUp({
    tools: [subAgent(clerk, { description: 'Ships.' })],
    script: [reply.call('clerk', { task: 'Ship' }), calls({ hangs: false }), calls({ hangs: true })],
  });
  const turn = await chat.send('Go');
  const call = await eventually(async () => (await chat.state()).waiting.find((each: any) => each.input.hangs));
  expect(resultsIn(claude.requests[2])).toMatchObject([{ content: '{"shipped":"x","rest":[]}' }]);
  const child = client.workflow.getHandle(`${(await childOf(client, chat.id)).workflowId}/fulfil-${call.id}`);
  await eventually(() => child.describe().catch(() => false));
  await turn.stop();
  await untilCancelled(child);
  await expect(turn.result()).rejects.toMatchObject({ code: 'stopped' });
});
