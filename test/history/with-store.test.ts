import { randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent, subAgent } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { chatHandler } from 'durable-claude/http';
import { folderStore } from 'durable-claude/stores';
import { fault, reply, startHarness } from 'durable-claude/testing';
import { sha256 } from '../../dist/archive/shelf';
import { createWorkflowWorker } from '../../dist/worker/workflow-worker';
import {
  address,
  afterTest,
  answer,
  collect,
  connect,
  deleteWorkflow,
  eventually,
  latch,
  newFolder,
  newId,
  serve,
  tool,
  untilStatus,
} from '../support';
import { echo, filesIn, followed, historyStage, logParts, saidFrom, saidIn, useForgetfulServer } from './support';

const afterRetention = useForgetfulServer();
const helper = () => subAgent(defineAgent({ name: 'helper' }), { description: 'Helps.' });

const untilStored = (client, id) =>
  eventually(async () => {
    const { raw } = await client.workflow.getHandle(id).describe();
    return raw.pendingActivities.length === 0 && !raw.pendingWorkflowTask;
  });

async function messageIds(agents, id, owner, options = {}) {
  const handler = chatHandler({ agents, agent: 'test', authorize: () => ({ id, owner }), onError() {}, ...options });
  const response = await handler(new Request('http://127.0.0.1/api/chat/c/messages'));
  return response.ok ? ((await response.json()) as any).messages.map((message) => message.id) : response.status;
}

test('a closed conversation reads the same with no worker, and once Temporal has forgotten it', async () => {
  const staged = await historyStage({ store: true, tools: [helper()] });
  const { chat, talk, client, id, store, worker } = staged;
  await answer(chat, 'call helper', { messageId: 'first' });
  await talk(1, 14);
  const read = async (from) => ({
    turns: await from.turns(),
    page: await from.turns({ limit: 2, before: 'm4' }),
    followed: await followed(from),
    transcript: await from.transcript(),
    exported: await from.export(),
    result: await from.turn('m1').result(),
    events: await collect(from.turn('first').events({ subAgents: true })),
    usage: (await from.state()).usage,
  });
  const open = await read(chat);
  expect(saidIn(open.turns.slice(1))).toEqual(saidFrom(1, 14));
  expect(await logParts(staged)).toEqual([]);
  await chat.close();
  await client.workflow.getHandle(id).result();
  await worker.stop();
  expect(await read(chat)).toEqual(open);

  const { agents } = await afterRetention({ store });
  const later = agents.conversation('test', { id, owner: 'ann' });
  expect(await read(later)).toEqual(open);
  expect(await later.state()).toMatchObject({ status: 'closed', owner: 'ann', agent: 'test' });
  expect(await messageIds(agents, id, 'ann')).toHaveLength(30);
  await expect(later.send('Again')).rejects.toMatchObject({ code: 'closed' });
  await expect(later.request('m14', 1)).rejects.toMatchObject({ code: 'forgotten' });

  const { conversationId } = open.turns[0].steps[0].calls[0];
  expect(await agents.conversation('helper', { id: conversationId, owner: 'ann' }).turns()).toHaveLength(1);
  for (const other of [
    agents.conversation('test', { id, owner: 'bob' }),
    agents.conversation('test', { id, context: { user: 'bob' } }),
    agents.conversation('other', { id }),
    agents.conversation('helper', { id: conversationId, owner: 'bob' }),
  ])
    for (const attempt of [
      () => other.turns(),
      () => other.export(),
      () => other.state(),
      () => other.turn('m1').result(),
      () => followed(other),
      () => other.send('Mine now'),
      () => other.delete(),
    ])
      await expect(attempt()).rejects.toMatchObject({ code: 'context_mismatch' });
  expect(await messageIds(agents, id, 'bob')).toBe(403);
});

test('a run that Temporal has forgotten gives its result again, and is not paid for twice', async () => {
  const script = [fault.status(400, { message: 'No good.' }), 'Done'];
  const { agents, store } = await historyStage({ store: true, script });
  const [failing, run] = [
    { id: newId(), message: 'Fail' },
    { id: newId(), message: 'Go' },
  ];
  await expect(agents.run('test', failing)).rejects.toMatchObject({ code: 'rejected' });
  const result = await agents.run('test', run);

  const later = await afterRetention({ store });
  expect(await later.agents.run('test', run)).toEqual(result);
  await expect(later.agents.run('test', failing)).rejects.toMatchObject({ code: 'rejected' });
  await expect(later.agents.run('test', { ...run, message: 'Other' })).rejects.toMatchObject({ code: 'id_in_use' });
});

test('an owner’s list has the conversations that only the store has, so that all of them can be erased', async () => {
  const { agents, store, agent, folder } = await historyStage({ store: true });
  const [owner, ids] = [newId(), [newId(), newId(), newId()]];
  for (const id of ids) await agents.run('test', { id, owner, title: `About ${id}`, message: 'Hello there' });
  await eventually(async () => (await agents.list({ owner })).length === 3);

  const later = await afterRetention({ store });
  await later.startWorker(agent);
  const open = later.agents.conversation('test', { id: newId(), owner });
  await answer(open, 'Hello again');
  const list = (options = {}) => later.agents.list({ owner, everyTaskQueue: true, ...options });
  const rows = await eventually(async () => (await list()).length === 4 && list());
  expect(rows.map(({ id }) => id)).toEqual([open.id, ...ids.toReversed()]);
  expect(rows[1]).toMatchObject({ status: 'closed', agent: 'test', owner, title: `About ${ids[2]}` });
  expect(await list({ limit: 2, cursor: rows[1].cursor })).toEqual(rows.slice(2));
  expect([await list({ agent: 'other' }), await list({ owner: 'bob' })]).toEqual([[], []]);

  const heads = filesIn(folder).filter((key) => key.endsWith('head') && !key.includes(sha256(open.id)));
  rmSync(join(folder, heads[0]));
  writeFileSync(join(folder, heads[1]), 'damaged');
  expect((await list()).map(({ id }) => id)).toEqual(rows.map(({ id }) => id));
  const lost = ids.find((id) => heads[0].includes(sha256(id)));
  await expect(later.agents.get(lost).turns()).rejects.toThrow(`"${heads[0]}" is missing`);
  const mistyped = new AgentClient({
    client: later.client,
    taskQueue: later.taskQueue,
    store: folderStore(newFolder()),
  });
  await expect(mistyped.list({ owner })).rejects.toMatchObject({ code: 'store_failed' });

  await Promise.all(rows.map(({ id }) => later.agents.get(id).delete()));
  expect(filesIn(folder)).toEqual(['store-id']);
});

test('a client that lacks the store cannot start a stored id afresh, nor hide what it had', async () => {
  const { chat, talk, client, id, store, agent } = await historyStage({ store: true });
  await talk(1, 2);
  await chat.close();
  await client.workflow.getHandle(id).result();

  const later = await afterRetention({ store });
  const [ann, bob] = ['ann', 'bob'].map((owner) => later.agents.conversation('test', { id, owner }));
  const storeless = new AgentClient({ client: later.client, taskQueue: later.taskQueue });
  const early = await storeless.conversation('test', { id, owner: 'bob' }).send('Mine now');
  expect(await ann.turns()).toHaveLength(2);
  await expect(bob.delete()).rejects.toThrow('another owner');
  await eventually(async () => (await storeless.list({ owner: 'bob' })).length === 1);
  expect(await later.agents.list({ owner: 'bob' })).toEqual([]);
  await later.startWorker(agent);
  await expect(early.result()).rejects.toMatchObject({ code: 'closed' });
  await later.client.workflow
    .getHandle(id)
    .result()
    .catch(() => {});
  const args = [{ agent: 'test', message: 'Mine now', owner: 'bob' }];
  await expect(
    later.client.workflow.execute('claudeAgent', { workflowId: id, taskQueue: later.taskQueue, args }),
  ).rejects.toMatchObject({ cause: { type: 'closed', message: expect.stringContaining('earlier conversation') } });
  expect(later.claude.requests).toEqual([]);
  expect(saidIn(await later.agents.conversation('test', { id, owner: 'ann' }).turns())).toEqual(saidFrom(1, 2));
  await expect(bob.turns()).rejects.toThrow('another owner');
  await ann.delete();
  await expect(ann.turns()).rejects.toMatchObject({ code: 'not_found' });
});

test('an open chat’s finished turns can be read while no worker runs', async () => {
  const pay = tool('pay', () => 'Paid', { approval: { background: true } });
  const { chat, talk, agents, id, worker, start } = await historyStage({ store: true, tools: [pay] });
  await talk(1, 8);
  await chat.rewind('m8');
  await answer(chat, 'call pay', { messageId: 'pay' });
  const turns = await chat.turns();
  await worker.stop();

  await chat.send('Anyone there?', { messageId: 'queued' });
  expect(await chat.turns({ timeout: '4s' })).toEqual(turns);
  expect(saidIn(turns.slice(0, -1))).toEqual(saidFrom(1, 7));
  expect((await messageIds(agents, id, 'ann', { timeout: '4s' })).slice(-2)).toEqual(['pay', 'pay:reply']);
  await expect(chat.turns({ fresh: true, timeout: '1500ms' })).rejects.toMatchObject({ code: 'timeout' });
  await start();
  expect((await chat.turn('queued').result()).text).toBe('Re: Anyone there?');
});

test('with no worker, a context that was replaced no longer opens the chat', async () => {
  const { agents, client, id, worker } = await historyStage({ store: true });
  const handle = (user) => agents.conversation('test', { id, context: { user } });
  await answer(handle('ann'), 'Hello');
  await handle('ann').upgrade({ context: { user: 'bob' } });
  await untilStored(client, id);
  await worker.stop();
  await expect(handle('ann').turns({ timeout: '6s' })).rejects.toMatchObject({ code: 'context_mismatch' });
  expect(await handle('bob').turns({ timeout: '6s' })).toHaveLength(1);
});

test('the store drops an edited turn at once, and shows nothing of the turn that runs', async () => {
  const tools = [tool('long', () => 'Found. '.repeat(900)), tool('pay', () => 'Paid', { approval: true })];
  const script = ['One', 'Two', reply.call('long', {}), reply.call('pay', {})];
  const { chat, client, id, worker } = await historyStage({ store: true, tools, script, contextWindow: 100_000 });
  for (const messageId of ['m1', 'm2']) await answer(chat, 'Hello', { messageId });
  await chat.send('Edited', { replace: 'm2' });
  await untilStatus(chat, 'needs_approval');
  await chat.send('Queued', { messageId: 'queued' });
  await chat.rewind('queued');
  await untilStored(client, id);
  await worker.stop();
  expect((await chat.turns({ timeout: '4s' })).map((turn) => turn.id)).toEqual(['m1']);
});

test('a conversation that was terminated in its first turn is still owned, listed and erased', async () => {
  const tools = [tool('long', () => 'Found. '.repeat(900)), tool('pay', () => 'Paid', { approval: true })];
  const script = [reply.call('long', {}), reply.call('pay', {})];
  const { chat, client, id, store, folder } = await historyStage({
    store: true,
    tools,
    script,
    contextWindow: 100_000,
  });
  await chat.send('Go');
  await untilStatus(chat, 'needs_approval');
  await untilStored(client, id);
  await client.workflow.getHandle(id).terminate();
  expect(filesIn(folder)).toContainEqual(expect.stringContaining('parts'));

  const { agents } = await afterRetention({ store });
  await expect(agents.conversation('test', { id, owner: 'bob' }).send('Mine now')).rejects.toThrow('another owner');
  const rows = await agents.list({ owner: 'ann', everyTaskQueue: true });
  expect(rows.map((row) => row.id)).toContain(id);
  await agents.get(id).delete();
  expect(filesIn(folder)).toEqual(['store-id']);
});

test('after a reset, a sub-agent runs again under its id', async () => {
  const { chat, client, id } = await historyStage({ store: true, tools: [helper()], worker: { rollover: {} } });
  await answer(chat, 'call helper', { messageId: 'first' });
  const { runId } = await client.workflow.getHandle(id).describe();
  const { events } = await client.workflow.getHandle(id).fetchHistory();
  const started = events.find((event) => event.startChildWorkflowExecutionInitiatedEventAttributes);
  await client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: id, runId },
    workflowTaskFinishEventId: started.startChildWorkflowExecutionInitiatedEventAttributes.workflowTaskCompletedEventId,
    requestId: randomUUID(),
  });
  await chat.turn('first').result();
  expect((await chat.turns())[0].steps[0].calls).toMatchObject([{ result: 'Re: Help me', isError: false }]);
});

test('a part that Temporal has lost does not keep a conversation from moving to a store', async () => {
  const staged = await historyStage();
  const { talk, client, id, worker, start, clientWith } = staged;
  await talk(1, 14);
  const { workflowId } = await eventually(async () => (await logParts(staged)).at(-1));
  await deleteWorkflow(client, workflowId);
  await worker.stop();

  const store = folderStore(newFolder());
  await start({ store });
  await talk(15, 15);
  await expect(clientWith(store).get(id).turns()).rejects.toThrow(/parts.*is missing/);
});

test('a conversation that was terminated keeps the turns that it had finished', async () => {
  const held = latch();
  const { chat, talk, client, id, store } = await historyStage({
    store: true,
    tools: [tool('hold', () => held.opened)],
  });
  afterTest(() => held.open('Late'));
  await talk(1, 3);
  await chat.send('call hold');
  await client.workflow.getHandle(id).terminate();

  const later = (await afterRetention({ store })).agents.get(id);
  expect(saidIn((await later.export()).history)).toEqual(saidFrom(1, 3));
  expect((await later.state()).status).toBe('closed');
  await expect(later.transcript()).rejects.toMatchObject({ code: 'forgotten' });
  await expect(later.export({ history: false })).rejects.toMatchObject({ code: 'forgotten' });
});

test('a store can be added while conversations are open, and takes what Temporal held for them', async () => {
  const staged = await historyStage();
  const { chat, talk, client, agents, id, worker, start, clientWith } = staged;
  const idle = agents.conversation('test', { id: newId() });
  await Promise.all([talk(1, 14), answer(idle, 'Just once')]);
  await eventually(async () => (await logParts(staged)).length > 0);
  await worker.stop();

  const store = folderStore(newFolder());
  await start({ store });
  await talk(15, 16);
  expect(saidIn(await clientWith(store).get(id).turns())).toEqual(saidFrom(1, 16));
  // This one gets no other message, and no request is made for it.
  for (const each of [chat, idle]) await each.close();
  for (const each of [chat, idle]) await client.workflow.getHandle(each.id).result();

  const later = (await afterRetention({ store })).agents;
  expect(saidIn(await later.get(id).turns())).toEqual(saidFrom(1, 16));
  expect((await later.get(idle.id).turns()).map(({ message }) => message)).toEqual(['Just once']);
});

test('a fleet whose workflows run on workers of their own uses the store too', async () => {
  const { chat, talk, worker, agent, taskQueue, claude, store, folder } = await historyStage({ store: true });
  await worker.stop();
  const connection = await connect();
  serve(await createWorkflowWorker({ connection, taskQueue, debugMode: true }));
  const [{ Worker }, { agentPlugin }] = [require('@temporalio/worker'), require('durable-claude/worker')];
  const plugins = [agentPlugin({ agents: [agent], anthropic: claude.client(), store })];
  serve(await Worker.create({ connection, taskQueue, plugins }));
  await talk(1, 1);
  expect(filesIn(folder)).toContainEqual(expect.stringMatching(/head$/));
  expect(saidIn(await chat.turns())).toEqual(saidFrom(1, 1));
});

test('the harness has a folder, which it removes', async () => {
  const harness = await startHarness({ agents: [defineAgent({ name: 'test' })], script: echo, address });
  afterTest(harness.close);
  await harness.agents.run('test', { message: 'Hello there' });
  expect(await collect(harness.store.list('default/'))).toContainEqual(expect.stringMatching(/head$/));
  await harness.close();
  expect(await collect(harness.store.list('default/'))).toEqual([]);
});
