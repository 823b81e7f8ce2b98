import { Client } from '@temporalio/client';
import { defineAgent, subAgent } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { fault, reply } from 'durable-claude/testing';
import { keepDrawn } from '../../examples/guide/turns';
import { collect, eventually, newId, setUp, stage, tool, untilStatus } from '../support';

const brief = ({ type, turn, turnId, event, ids }) => {
  if (type === 'turn') return `${turn.id} is ${turn.status}`;
  if (type === 'event') return `${turnId} ${event.type} ${event.text ?? event.tool ?? event.step}`;
  return type === 'dropped' ? `dropped ${ids.join()}` : type;
};

/** Follows in the background, and keeps the turns as a page would. */
function page(chat, options?) {
  const [changes, turns] = [[], new Map()];
  const ended = (async () => {
    for await (const change of chat.follow(options)) {
      changes.push(change);
      if (change.type === 'turn') turns.set(change.turn.id, change.turn);
      if (change.type === 'dropped') for (const id of change.ids) turns.delete(id);
    }
  })();
  const until = (line) => Promise.race([ended, eventually(() => changes.map(brief).includes(line), 30_000)]);
  return { changes, turns, ended, until };
}

async function untilCurrent(following) {
  const changes = [];
  for await (const change of following) if (changes.push(change) && change.type === 'current') break;
  return changes;
}

test('a follower gets the latest turns, then every change, and ends with the conversation', async () => {
  const script = ['One', 'Two', reply.calls([{ name: 'look', input: {} }]), 'Three', 'Four', 'Five'];
  const { chat } = await setUp({ script, tools: [tool('look', () => 'Seen')] });
  for (const messageId of ['a', 'b']) await (await chat.send('Hello', { messageId })).result();
  const { changes, turns, ended, until } = page(chat, { limit: 1 });
  await until('current');
  expect(changes.map(brief)).toEqual(['b is done', 'current']);

  const events = await collect((await chat.send('Look', { messageId: 'c' })).events());
  await until('c is done');
  const told = changes.filter(({ turnId }) => turnId === 'c').map(({ event }) => event);
  expect(told.filter(({ type }) => type !== 'text')).toEqual(events.filter(({ type }) => type !== 'text'));
  expect(told.flatMap(({ type, text }) => (type === 'text' ? text : [])).join('')).toBe('Three');

  expect((await (await chat.send('Edited', { replace: 'c', messageId: 'd' })).result()).text).toBe('Four');
  await until('d is done');
  expect((await (await chat.regenerate('d')).result()).text).toBe('Five');
  await chat.close();
  await ended;
  expect(changes.map(brief).filter((line) => line.startsWith('dropped'))).toEqual(['dropped c', 'dropped d']);
  expect([...turns.values()]).toEqual(await chat.turns({ limit: 2 }));
  expect(turns.get('d')).toMatchObject({ message: 'Edited', number: 5 });
  await expect(collect((await stage()).agents.get(newId()).follow())).rejects.toMatchObject({ code: 'not_found' });
});

/** What a page shows of each step, with the other events as they came. */
function shownBy(changes) {
  const [texts, others] = [{}, []];
  for (const { turnId, event } of changes.filter(({ type }) => type === 'event')) {
    const step = `${turnId} ${event.step}`;
    if (event.type === 'text') texts[step] = (texts[step] ?? '') + event.text;
    else if (event.type === 'retry') texts[step] = '';
    else others.push(event);
  }
  const turns = new Map();
  for (const { turn, ids = [] } of changes) {
    if (turn) turns.set(turn.id, turn);
    for (const id of ids) turns.delete(id);
  }
  return { texts, others, turns };
}

test('a reader who goes on from any cursor misses nothing, and is told no event twice', async () => {
  const calls = ['look', 'pay'].map((name) => ({ name, input: {} }));
  const tools = [tool('look', () => 'Seen'), tool('pay', () => 'Paid', { approval: true })];
  const script = ['One', reply.calls(calls), 'Two, at some length', 'Three'];
  const { chat, client, taskQueue } = await setUp({ script, tools });
  await (await chat.send('First', { messageId: 'a' })).result();
  const { changes, until } = page(chat);
  await until('current');
  await chat.send('Pay', { messageId: 'b' });
  await until('b approval pay');
  await chat.send('Next', { messageId: 'c' });
  await chat.send('And hurry', { messageId: 'steer', steer: true });
  await chat.approve((await chat.state()).approvals[0].id);
  await until('c is done');
  const whole = shownBy(changes);
  expect([...whole.turns.values()]).toEqual(await chat.turns());

  // Another process shares nothing with the first reader. One reader stays, so that the others share its reads.
  const elsewhere = new AgentClient({ client, taskQueue }).get(chat.id);
  const staying = page(elsewhere, { after: changes[0].cursor });
  await staying.until('current');
  for (const [index, { cursor }] of [...changes].entries()) {
    const rest = await untilCurrent(elsewhere.follow({ after: cursor }));
    expect({ index, ...shownBy([...changes.slice(0, index + 1), ...rest]) }).toEqual({ index, ...whole });
  }
  await chat.close();
  await staying.ended;
});

test('live text reaches a follower who comes in the middle of it, and starts again after its cursor', async () => {
  const { chat } = await setUp({ script: [fault.silence('Half an answer')] });
  const turn = await chat.send('First', { messageId: 'a' });
  const textOf = ({ changes }) => shownBy(changes).texts['a 1'];
  const first = page(chat);
  await eventually(() => textOf(first) === 'Half an answer');
  const [late, resumed] = [page(chat), page(chat, { after: first.changes.findLast(({ event }) => event).cursor })];
  await eventually(() => [late, resumed].every((each) => textOf(each) === 'Half an answer'));
  expect(resumed.changes.slice(0, 2).map(brief)).toEqual(['a is running', 'a retry 1']);
  await turn.stop();
  await chat.close();
  await Promise.all([first, late, resumed].map(({ ended }) => ended));
  expect([first, late, resumed].map(textOf)).toEqual(Array(3).fill('Half an answer'));
});

test('a cursor is refused if it is no cursor, or its conversation has been deleted and begun again', async () => {
  const { chat, client } = await setUp({ script: () => 'One' });
  await (await chat.send('First')).result();
  const [{ cursor }] = await untilCurrent(chat.follow());
  await expect(collect(chat.follow({ after: '17' }))).rejects.toMatchObject({ code: 'invalid_input' });
  // Deleting can take Temporal a minute, and a start that replaces the workflow leaves the same behind.
  const { taskQueue } = await client.workflow.getHandle(chat.id).describe();
  await client.workflow.start('claudeAgent', {
    workflowId: chat.id,
    taskQueue,
    workflowIdConflictPolicy: 'TERMINATE_EXISTING',
    args: [{ agent: 'test', conversation: true }],
  });
  await (await chat.send('First again')).result();
  await expect(collect(chat.follow({ after: cursor }))).rejects.toMatchObject({ code: 'forgotten' });
});

test('ten followers pull each entry once, whenever they came, with a query for each commit at most', async () => {
  const [STEPS, CHARS] = [12, 20_000];
  const script = ['Hello', ...Array.from({ length: STEPS }, () => reply.call('read', {})), 'Done'];
  const { chat, client, taskQueue } = await setUp({ script, tools: [tool('read', () => 'x'.repeat(CHARS))] });
  await (await chat.send('Hi')).result();
  const pulled = { chars: 0, queries: 0 };
  const query = async (input, next) => {
    const answer = await next(input);
    pulled.chars += answer.text.length;
    pulled.queries++;
    return answer;
  };
  const counting = new Client({ connection: client.connection, interceptors: { workflow: [{ query }] } });
  const server = new AgentClient({ client: counting, taskQueue });
  const open = () => page(server.get(chat.id));
  const tabs = [open(), open(), open(), open()];
  await Promise.all(tabs.map(({ until }) => until('current')));
  await chat.send('Read', { messageId: 'long' });
  await tabs[0].until(`long step ${STEPS / 2}`);
  tabs.push(open(), open(), open());
  await tabs[0].until('long is done');
  tabs.push(open(), open(), open());
  await Promise.all(tabs.map(({ until }) => until('long is done')));

  const turns = await chat.turns();
  for (const tab of tabs) expect([...tab.turns.values()]).toEqual(turns);
  expect(pulled.chars).toBeGreaterThan(STEPS * CHARS);
  expect(pulled.chars).toBeLessThan(1.2 * STEPS * CHARS);
  // A commit follows each reply and each result. A tab that comes between two of them may look once more.
  expect(pulled.queries).toBeLessThanOrEqual(2 * STEPS + 12);
  await chat.close();
  await Promise.all(tabs.map(({ ended }) => ended));
});

test('the guide’s follower draws the turns', async () => {
  const { chat } = await setUp({ script: ['One'] });
  await chat.send('First');
  const draw = jest.fn();
  await Promise.all([keepDrawn(chat, draw), chat.close()]);
  expect(draw).toHaveBeenLastCalledWith([expect.objectContaining({ message: 'First', status: 'done' })]);
});

test('a reader that stalls is dropped, with all that it held, and can go on from its cursor', async () => {
  const { chat, agents } = await setUp({ script: ['One'] });
  await (await chat.send('First')).result();
  const stalled = chat.follow({ stallTimeout: 1 });
  const { cursor } = (await stalled.next()).value as any;
  const { logs, byKey } = (agents as any).watches;
  expect(logs.size).toBe(1);
  await eventually(() => logs.size + byKey.size === 0);
  await expect(stalled.next()).rejects.toMatchObject({ code: 'timeout', message: expect.stringContaining('dropped') });
  expect((await untilCurrent(chat.follow({ after: cursor }))).map(brief)).toEqual(['current']);
});

test('a follower that comes while a sub-agent works gets its events, before the call’s result', async () => {
  const script = [reply.call('helper', { task: 'Look' }), reply.call('pay', {}), 'Found', 'Done'];
  const helper = defineAgent({ name: 'helper', tools: [tool('pay', () => 'Paid', { approval: true })] });
  const { chat } = await setUp({ script, tools: [subAgent(helper, { description: 'Helps.' })] });
  await chat.send('Go', { messageId: 'a' });
  const { approvals } = await untilStatus(chat, 'needs_approval');
  const { changes, ended, until } = page(chat, { subAgents: true });
  await until('a call pay');
  await chat.approve(approvals[0].id);
  await chat.close();
  await ended;
  const told = changes.flatMap(({ event }) => (/call|result|sub_agent/.test(event?.type) ? event : []));
  expect(told.map(({ type, tool: name, subAgent: from }) => [type, name, from?.agent])).toEqual([
    ['sub_agent', 'helper', undefined],
    ['call', 'pay', 'helper'],
    ['result', 'pay', 'helper'],
    ['result', 'helper', undefined],
  ]);
});

test('a replacement is whole or not at all, and its caller learns which, with or without a worker', async () => {
  const { agent, chat, worker, startWorker } = await setUp({ script: ['One', 'Two'] });
  await (await chat.send('First', { messageId: 'a' })).result();
  await expect(chat.send('Edited', { replace: 'nowhere' })).rejects.toMatchObject({ code: 'not_found' });
  await expect(chat.send('', { replace: 'a' })).rejects.toMatchObject({ code: 'invalid_input' });
  await expect(chat.send('Both', { replace: 'a', steer: true })).rejects.toMatchObject({ code: 'invalid_input' });
  expect(await chat.turns()).toMatchObject([{ id: 'a', message: 'First' }]);

  await worker.stop();
  const edited = await chat.send('Edited', { replace: 'a', messageId: 'b' });
  const tooLate = await chat.regenerate('a');
  await startWorker(agent);
  await expect(tooLate.result()).rejects.toMatchObject({ code: 'not_found' });
  expect((await edited.result()).text).toBe('Two');
  const repeated = await chat.send('Edited', { replace: 'a', messageId: 'b' });
  expect((await repeated.result()).text).toBe('Two');
  expect(await chat.turns()).toMatchObject([{ id: 'b', message: 'Edited' }]);
});

test('an edit that keeps its id is answered once when it is repeated, and a different one replaces it', async () => {
  const { chat, claude } = await setUp({ script: ['One', 'Two', 'Three'] });
  await (await chat.send('First', { messageId: 'a' })).result();
  const texts = [];
  for (const message of ['Edited', 'Edited', 'Edited again'])
    texts.push((await (await chat.send(message, { replace: 'a', messageId: 'a' })).result()).text);
  expect([texts, claude.requests.length]).toEqual([['Two', 'Two', 'Three'], 3]);
});
