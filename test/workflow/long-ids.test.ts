// The shared server refuses an id of more than 255 bytes, as a production server should.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent, subAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { agentPlugin } from 'durable-claude/worker';
import { startDevServer } from '../../dist/dev-server/dev-server';
import { startHostWorker } from '../fixtures/host/support';
import { afterTest, answer, historiesOf, newFolder, newId, setUp, stage, tool, untilStatus } from '../support';

/** Makes the state too large for one payload, so that it goes through a carrier. */
const BALLAST = 'ballast '.repeat(40_000);

const idOf = (bytes, filler = 'x') => {
  const id = newId() + filler.repeat(Math.floor((bytes - newId().length) / Buffer.byteLength(filler)));
  return id + 'x'.repeat(bytes - Buffer.byteLength(id));
};
const childrenOf = async (client, id) =>
  (await historiesOf(client, id)).flatMap(({ events }) =>
    events.flatMap((event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution.workflowId ?? []),
  );
/** Calls the agent's first tool once a turn, and answers with its result. */
const relay = ({ tools, messages }) => {
  const [last] = [messages.at(-1).content].flat();
  if (last.type === 'tool_result') return last.content;
  return tools?.length ? reply.call(tools[0].name, { task: 'Go on' }) : 'Found';
};
const delegating = (name, agent) => defineAgent({ name, tools: [subAgent(agent, { description: 'Hands work on.' })] });

test.each([
  ['letters', 'x'],
  ['emoji', '🙂'],
])('under the longest id of %s, an approval comes up through five agents with the longest names', async (_, filler) => {
  const nameAt = (depth) => `level-${depth}-`.padEnd(64, 'n');
  let agent = defineAgent({ name: nameAt(5), tools: [tool('pay', () => 'Paid', { approval: true })] });
  for (let depth = 4; depth >= 0; depth--) agent = delegating(nameAt(depth), agent);
  const { agents, client, startWorker } = await stage({ script: relay });
  await startWorker(agent);
  const chat = agents.conversation(nameAt(0), { id: idOf(255, filler) });

  const turn = await chat.send('Go');
  await chat.approve((await untilStatus(chat, 'needs_approval')).approvals[0].id);
  expect((await turn.result()).text).toBe('Paid');

  for (let depth = 1, id = chat.id; depth <= 5; depth++) {
    [id] = await childrenOf(client, id);
    expect(id).toMatch(new RegExp(`^${chat.id.slice(0, 41)}(${filler})+~+/${nameAt(depth)}-[\\w-]+$`, 'u'));
  }
});

test('the longest id rolls over through a carrier', async () => {
  const { agents, client } = await setUp({ script: () => 'Noted', worker: { rollover: { events: 20 } } });
  const chat = agents.conversation('test', { id: idOf(255) });
  for (const message of [BALLAST, 'Two', 'Three']) await answer(chat, message);
  expect(await childrenOf(client, chat.id)).toContainEqual(expect.stringContaining('~/carrier-'));
  expect(await chat.transcript()).toHaveLength(6);
});

test('an id that just fits is whole, and one byte more is cut', async () => {
  const { agents, client, startWorker } = await stage({ script: relay });
  await startWorker(delegating('parent', defineAgent({ name: 'child' })));
  const childOf = async (id) => {
    await agents.run('parent', { id, message: 'Go' });
    return (await childrenOf(client, id))[0];
  };
  const added = (await childOf(idOf(50))).length - 50;

  const id = idOf(255 - added);
  expect(await childOf(id)).toMatch(new RegExp(`^${id}/child-[\\w-]+$`));
  expect(await childOf(idOf(256 - added))).toContain('x~/child-');
});

test.each([
  ['letters', 'x'],
  ['accents', 'é'],
])('a longer id of %s is refused at the start', async (_, filler) => {
  const { agents } = await stage();
  const id = idOf(256, filler);
  const refusal = { code: 'invalid_input', message: expect.stringMatching(/256 bytes.*255.*shorter/) };
  await expect(agents.run('test', { id, message: 'Go' })).rejects.toMatchObject(refusal);
  await expect(agents.conversation('test', { id }).send('Go')).rejects.toMatchObject(refusal);
});

test('runAgent fits its child’s id to any parent and name, and refuses a longer one that it is given', async () => {
  const { claude, client, taskQueue } = await stage({ script: relay });
  const plugin = agentPlugin({ agents: [defineAgent({ name: 'test' })], anthropic: claude.client() });
  await startHostWorker({ taskQueue, plugins: [plugin] });
  const run = (...args) => client.workflow.execute('catchFailure', { workflowId: idOf(255), taskQueue, args });

  expect(await run('test', { message: 'Go' })).toMatchObject({ text: 'Found' });
  expect(await run('n'.repeat(300), { message: 'Go' })).toMatchObject({ code: 'unknown_agent' });
  expect(await run('test', { message: 'Go', id: idOf(256) })).toMatchObject({ code: 'invalid_input' });
});

test('a conversation under a longer id, in a database from 0.1.0, goes on', async () => {
  const dbFile = join(newFolder(), 'temporal.db');
  await (await startDevServer({ dbFile })).stop();
  // 0.1.0 left nothing beside its database.
  rmSync(`${dbFile}.id-limit`);
  const server = await startDevServer({ dbFile });
  afterTest(() => server.stop());
  const { agents, client, taskQueue, startWorker } = await stage({ script: relay, server: server.address });
  const id = idOf(400);
  const args = [{ agent: 'parent', conversation: true }];
  await client.workflow.start('claudeAgent', { workflowId: id, taskQueue, args });
  const child = defineAgent({ name: 'child', tools: [tool('pay', () => 'Paid', { approval: true })] });
  await startWorker(delegating('parent', child), { rollover: { events: 20 } });

  const chat = agents.conversation('parent', { id });
  const turn = await chat.send(BALLAST);
  await chat.approve((await untilStatus(chat, 'needs_approval')).approvals[0].id);
  expect((await turn.result()).text).toBe('Paid');
  expect(await childrenOf(client, id)).toContainEqual(expect.stringContaining('~/carrier-'));
});
