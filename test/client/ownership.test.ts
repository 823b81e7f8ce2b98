import { randomBytes } from 'node:crypto';
import { Client } from '@temporalio/client';
import { defineAgent, subAgent } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { aesGcmCodec } from '../../examples/encryption/codec';
import { answer, collect, eventually, historiesOf, newId, setUp, stage, tool, untilWaiting } from '../support';
import { watchRequests } from './support';

const idsOf = (rows) => rows.map(({ id }) => id);
/** The server's index is a moment behind. */
const untilListed = (agents, options, count) =>
  eventually(async () => {
    const rows = await agents.list(options);
    return rows.length === count && rows;
  });
const MISMATCH = { code: 'context_mismatch' };
const OFTEN = { rollover: { events: 20 } };

async function rollOver(client, chat) {
  const runId = async () => (await client.workflow.getHandle(chat.id).describe()).runId;
  for (const before = await runId(); (await runId()) === before;) await answer(chat, 'More');
}

describe.each([
  ['without', false],
  ['with', true],
])('%s search attributes', (_, searchAttributes) => {
  test('an owner is only ever text, and finds exactly its own conversations', async () => {
    const { agents, client, startWorker } = await stage({ script: () => 'Hi', searchAttributes });
    const long = 'é'.repeat(255);
    const owners = [
      'ann',
      'Ann',
      'ann ',
      "ann' OR WorkflowType != '",
      'ann" OR "1"="1',
      'ann\\',
      'a%',
      'a_n',
      'ann\n--\0',
      "'",
      '%0027',
      '2026-01-01T00:00:00Z',
      '\ud800',
      `${long}a`,
      `${long}b`,
    ];
    const ids = owners.map(newId);
    const turns = await Promise.all(
      owners.map((owner, index) => agents.conversation('test', { id: ids[index], owner, title: owner }).send('Hi')),
    );
    const expectEachFindsItsOwn = async () => {
      for (const [index, owner] of owners.entries())
        expect(await agents.list({ owner })).toMatchObject([{ id: ids[index], owner, title: owner }]);
    };
    // No worker has loaded them yet.
    await untilListed(agents, {}, owners.length);
    await expectEachFindsItsOwn();

    await startWorker(defineAgent({ name: 'test' }));
    await Promise.all(turns.map((turn) => turn.result()));
    await untilListed(agents, { status: 'idle' }, owners.length);
    await expectEachFindsItsOwn();

    const requests = watchRequests(client, 'listWorkflowExecutions');
    expect(await agents.list({ owner: 'ann', status: 'idle', agent: "test' OR WorkflowType != '" })).toEqual([]);
    const { executions } = await requests.mock.results[0].value;
    expect(executions).toHaveLength(searchAttributes ? 1 : owners.length);
  });

  test('pages give each conversation once, while others start, close and roll over', async () => {
    const { agents, client, startWorker } = await stage({ script: () => 'Hi', searchAttributes });
    await startWorker(defineAgent({ name: 'test' }), OFTEN);
    const begin = async (owner = 'ann') => {
      const chat = agents.conversation('test', { id: newId(), owner, title: 'Tea' });
      await answer(chat, 'Hi');
      return chat;
    };
    const chats = [];
    for (let count = 0; count < 6; count++) chats.unshift(await begin());
    await begin('bob');
    await untilListed(agents, { owner: 'ann' }, 6);
    const first = await agents.list({ owner: 'ann', limit: 2 });

    const added = await begin();
    await rollOver(client, chats[0]);
    await rollOver(client, chats[3]);
    await rollOver(client, chats[3]);
    await chats[2].close();
    await rollOver(client, chats[5]);
    await chats[5].close();
    await untilListed(agents, { owner: 'ann', status: 'closed' }, 2);
    const fresh = await untilListed(agents, { owner: 'ann' }, 7);
    expect(idsOf(fresh)).toEqual(idsOf([chats[5], chats[3], chats[0], added, chats[1], chats[2], chats[4]]));

    const after = (rows) => agents.list({ owner: 'ann', limit: 2, cursor: rows.at(-1).cursor });
    const second = await after(first);
    const third = await after(second);
    expect(idsOf([...first, ...second, ...third])).toEqual(idsOf(chats));
    expect([...second, ...third].map(({ status }) => status === 'closed')).toEqual([true, false, false, true]);
    expect(await after(third)).toEqual([]);
    // A list that begins after the rollovers does not meet the earlier runs.
    expect(idsOf(await agents.list({ owner: 'ann', cursor: fresh[2].cursor }))).toEqual(idsOf(fresh.slice(3)));
    expect(await chats[3].state()).toMatchObject({ owner: 'ann', title: 'Tea' });
  });

  test('a codec hides the title, and the owner unless it is an attribute', async () => {
    const dataConverter = { payloadCodecs: [aesGcmCodec({ one: randomBytes(32) }, 'one')] };
    const { agents, client, startWorker } = await stage({ script: () => 'Hi', searchAttributes, dataConverter });
    await startWorker(defineAgent({ name: 'test' }), OFTEN);
    const ownership = { owner: 'marked-owner', title: 'marked-title' };
    const chat = agents.conversation('test', { id: newId(), ...ownership });
    await answer(chat, 'Hi');
    await rollOver(client, chat);
    expect(await untilListed(agents, { owner: ownership.owner, status: 'idle' }, 1)).toMatchObject([ownership]);

    const textIn = (value) =>
      ArrayBuffer.isView(value) || typeof value !== 'object'
        ? Buffer.from(ArrayBuffer.isView(value) ? (value as Uint8Array) : String(value)).toString('latin1')
        : Object.values(value ?? {})
            .map(textIn)
            .join();
    const { raw } = await client.workflow.getHandle(chat.id).describe();
    const stored = textIn([raw, await historiesOf(client, chat.id)]);
    expect(stored).not.toContain(ownership.title);
    expect(stored.includes(ownership.owner)).toBe(searchAttributes);
  });
});

/**
 * Tries every method, and names those that were not refused. If only the workflow can tell, a send or a stop does not
 * wait long for a worker to say so, since the workflow will refuse it anyway.
 */
async function unrefused(chat, { turnId, callId }, { byMemo = true } = {}) {
  const attempts = {
    send: () => chat.send('Mine now'),
    result: () => chat.turn(turnId).result(),
    events: () => collect(chat.turn(turnId).events()),
    stopTurn: () => chat.turn(turnId).stop(),
    request: () => chat.request(turnId, 1),
    rewind: () => chat.rewind(turnId),
    approve: () => chat.approve(callId),
    deny: () => chat.deny(callId),
    resolve: () => chat.resolve(callId, 'Forged'),
    reject: () => chat.reject(callId, 'No'),
  };
  for (const method of 'state retrying turns transcript export stop resume upgrade close delete'.split(' '))
    attempts[method] = () => chat[method]();
  if (!byMemo) attempts.send = () => answer(chat, 'Mine now');
  const methods = Object.keys(attempts).filter((method) => byMemo || !method.startsWith('stop'));
  const codes = await Promise.all(
    methods.map(async (method) => [
      method,
      await attempts[method]().then(
        () => 'allowed',
        ({ code }) => code,
      ),
    ]),
  );
  return codes.filter(([, code]) => code !== MISMATCH.code);
}

test('another owner’s handle can do nothing with a conversation or its sub-agent', async () => {
  const child = defineAgent({ name: 'child', tools: [tool('ask', undefined, { external: true })] });
  const { agents, claude, id } = await setUp({
    tools: [subAgent(child, { description: 'Hands work on.' })],
    script: [reply.call('child', { task: 'Find it' }), reply.call('ask', {}), 'Found', 'Done'],
  });
  const anns = agents.conversation('test', { id, owner: 'ann', title: 'First' });
  const turn = await anns.send('Go', { messageId: 'one' });
  const [call] = await untilWaiting(anns, 1);
  const [{ id: childId }] = await untilListed(agents, { agent: 'child' }, 1);

  for (const [agent, target, turnId] of [
    ['test', id, 'one'],
    ['child', childId, '(run)'],
  ]) {
    const bobs = agents.conversation(agent, { id: target, owner: 'bob' });
    expect(await unrefused(bobs, { turnId, callId: call.id })).toEqual([]);
  }

  await agents.conversation('child', { id: childId, owner: 'ann' }).resolve(call.id, 'Here');
  expect(await turn.result()).toMatchObject({ text: 'Done' });
  expect(JSON.stringify(claude.requests)).not.toMatch(/Mine now|Forged/);
  expect(idsOf(await agents.list({ owner: 'ann' }))).toEqual([id]);
  expect(await agents.conversation('test', { id, owner: 'ann', title: 'Second' }).state()).toMatchObject({
    title: 'First',
  });
});

describe('a handle that does not fit', () => {
  const context = z.looseObject({ user: z.string() });
  const [ann, bob] = [{ user: 'ann' }, { user: 'bob' }];

  async function waitingChat() {
    const staged = await setUp({
      context,
      tools: [tool('ask', undefined, { external: true })],
      script: [reply.call('ask', {}), 'Done'],
    });
    const handle = (options, agent = 'test') => staged.agents.conversation(agent, { id: staged.id, ...options });
    const turn = await handle({ context: ann }).send('Go', { messageId: 'one' });
    const [call] = await untilWaiting(handle({ context: ann }), 1);
    return { ...staged, handle, turn, ids: { turnId: 'one', callId: call.id } };
  }

  test('is refused by every method: another context or agent, no context, or an owner where there is none', async () => {
    const { agents, claude, id, handle, turn, ids } = await waitingChat();
    for (const stranger of [
      handle({ context: bob }),
      handle({}),
      handle({ context: ann }, 'other'),
      handle({ context: ann, owner: 'bob' }),
    ])
      expect(await unrefused(stranger, ids)).toEqual([]);
    await agents.get(id).resolve(ids.callId, 'Here');
    expect(await turn.result()).toMatchObject({ text: 'Done' });
    expect(JSON.stringify(claude.requests)).not.toMatch(/Mine now|Forged/);
    await handle({ context: ann }).close();
    expect(await unrefused(handle({ context: bob }), ids)).toEqual([]);
  });

  test('is refused with no worker too, while one that fits needs none', async () => {
    const { agents, id, handle, ids, worker } = await waitingChat();
    await worker.stop();
    expect(await unrefused(handle({ context: bob }), ids)).toEqual([]);
    await handle({ context: ann, messages: [] }).delete();
    await expect(agents.get(id).state()).rejects.toMatchObject({ code: 'not_found' });
  });

  test('includes the context that an upgrade has replaced, from the moment of the upgrade', async () => {
    const { agents, id, handle, ids } = await waitingChat();
    await agents.get(id).upgrade({ context: bob });
    expect(await unrefused(handle({ context: ann }), ids, { byMemo: false })).toEqual([]);
    const anns = handle({ context: ann });
    await Promise.allSettled([anns.stop(), anns.turn('one').stop()]);
    await handle({ context: bob }).resolve(ids.callId, 'Here');
    expect(await handle({ context: bob }).turn('one').result()).toMatchObject({ text: 'Done' });
    expect(await unrefused(handle({ context: ann }), ids, { byMemo: false })).toEqual([]);
  });

  test.each(['idle', 'waiting'])('stays out after an upgrade while %s, even if no worker answers', async (status) => {
    const { agents, id, handle, turn, ids, worker } = await waitingChat();
    if (status === 'idle')
      await agents
        .get(id)
        .resolve(ids.callId, 'Here')
        .then(() => turn.result());
    await agents.get(id).upgrade({ context: bob });
    await worker.stop();
    const [anns, timeout] = [handle({ context: ann }), 1500];
    const attempts = [anns.delete({ timeout }), anns.close({ timeout }), anns.resolve(ids.callId, 'Mine', { timeout })];
    const refusal = { code: 'timeout', message: expect.stringContaining('Only a worker can tell') };
    await Promise.all(attempts.map((attempt) => expect(attempt).rejects.toMatchObject(refusal)));
    expect(await agents.get(id).retrying()).toEqual([]);
  });

  test('is refused by a conversation that another client began', async () => {
    const { agents, client, id, taskQueue } = await setUp({ context, script: ['Hi'] });
    const args = [{ agent: 'test', conversation: true, context: ann }];
    await client.workflow.start('claudeAgent', { workflowId: id, taskQueue, args });
    await answer(agents.conversation('test', { id, context: ann }), 'Hi', { messageId: 'one' });
    const bobs = agents.conversation('test', { id, context: bob });
    expect(await unrefused(bobs, { turnId: 'one', callId: 'a' }, { byMemo: false })).toEqual([]);
    expect(await agents.conversation('test', { id, context: ann }).transcript()).toHaveLength(2);
  });
});

test('of two owners who begin one id at once, one gets it', async () => {
  const { agents, claude, id } = await setUp({ script: () => 'Hi' });
  const outcomes = await Promise.all(
    ['ann', 'bob'].map((owner) =>
      answer(agents.conversation('test', { id, owner }), `From ${owner}`, { messageId: 'same' }).then(
        () => owner,
        ({ code }) => code,
      ),
    ),
  );
  const { owner } = await agents.get(id).state();
  expect(outcomes.toSorted((a, b) => a.localeCompare(b))).toEqual([owner, MISMATCH.code]);
  expect(claude.requests.map(({ body }) => body.messages)).toMatchObject([[{ content: `From ${owner}` }]]);
});

test('a run is joined and read only by its owner', async () => {
  const { agents, run, id } = await setUp({ script: ['Private'] });
  await run('Go', { owner: 'ann', title: 'One' });
  expect(await run('Go', { owner: 'ann', title: 'Two' })).toMatchObject({ text: 'Private' });
  await expect(run('Go', { owner: 'bob' })).rejects.toMatchObject({ code: 'id_in_use' });
  const bobs = agents.conversation('test', { id, owner: 'bob' });
  await expect(bobs.turn('(run)').result()).rejects.toMatchObject(MISMATCH);
});

test('a bad owner, title, cursor or limit is refused by name', async () => {
  const { agents } = await stage();
  const refusal = (word) => ({ code: 'invalid_input', message: expect.stringContaining(word) });
  for (const bad of [
    { owner: '' },
    { owner: 7 },
    { owner: null },
    { owner: 'a'.repeat(257) },
    { title: 'a'.repeat(501) },
  ]) {
    const chat = agents.conversation('test', { id: newId(), ...(bad as any) });
    await expect(chat.send('Hi')).rejects.toMatchObject(refusal(Object.keys(bad)[0]));
  }
  for (const bad of [{ owner: '' }, { owner: null }, { cursor: "x' OR" }, { cursor: 7 }, { limit: -1 }])
    await expect(agents.list(bad as any)).rejects.toMatchObject(refusal(Object.keys(bad)[0]));
});

test('a namespace that lacks the owner’s attribute says how to register it, and stalls nothing', async () => {
  const { client, taskQueue, startWorker } = await stage({ script: () => 'Hi' });
  const { connection } = client;
  const namespace = newId();
  const workflowExecutionRetentionPeriod = { seconds: 86_400 } as any;
  await connection.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod });
  const options = { client: new Client({ connection, namespace }), taskQueue };
  const [plain, indexed] = [new AgentClient(options), new AgentClient({ ...options, searchAttributes: true })];
  await eventually(() => plain.list().catch(() => false));

  const fix = { code: 'invalid_input', message: expect.stringContaining('create --name ClaudeAgentOwner') };
  await expect(indexed.conversation('test', { id: newId(), owner: 'ann' }).send('Hi')).rejects.toMatchObject(fix);
  await expect(indexed.start('test', { message: 'Hi', owner: 'ann' })).rejects.toMatchObject(fix);
  await expect(indexed.list({ owner: 'ann' })).rejects.toMatchObject(fix);

  await startWorker(defineAgent({ name: 'test' }), { namespace, searchAttributes: true });
  await answer(plain.conversation('test', { id: newId(), owner: 'ann' }), 'Hi');
  await untilListed(plain, { owner: 'ann', status: 'idle' }, 1);
});
