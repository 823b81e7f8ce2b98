import { defineAgent, handOff } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { fault, reply } from 'durable-claude/testing';
import { answer, collect, eventually, historiesOf, latch, setUp, shown, tool, untilStatus } from '../support';

const texts = ({ body }) =>
  body.messages.map(({ content }) => (typeof content === 'string' ? content : content.at(-1).text));
const ids = async (chat) => (await chat.turns()).map(({ id }) => id);
const sign = tool('sign', undefined, { external: { background: true } });

test('an edit reuses the id, keeps the usage and the thinking before it, and is metered apart', async () => {
  const metered = [];
  const { chat, claude } = await setUp({
    onTurnEnd: ({ turn }) => metered.push(`${turn.id} ${turn.number}`),
    script: [reply.text('One', { thinking: 'Hm.' }), 'Two', 'Three', 'Edited'],
  });
  for (const id of ['a', 'b', 'c']) await answer(chat, id, { messageId: id });
  const { usage } = await chat.state();

  await chat.rewind('b');
  expect(await chat.state()).toMatchObject({ usage, turnId: 'a', status: 'idle' });
  expect(await ids(chat)).toEqual(['a']);
  await expect(chat.rewind('b')).rejects.toMatchObject({ code: 'not_found' });

  const turn = await chat.send('b, edited', { messageId: 'b' });
  expect(await turn.result()).toMatchObject({ text: 'Edited' });
  expect(await collect(turn.events())).toEqual([
    { type: 'step', step: 1 },
    { type: 'text', step: 1, text: 'Edited' },
  ]);
  expect(texts(claude.requests.at(-1))).toEqual(['a', 'One', 'b, edited']);
  expect(claude.requests.at(-1).body.messages[1].content[0].type).toBe('thinking');
  expect(await chat.request('a', 1)).toMatchObject({ messages: [{ content: 'a' }] });
  await eventually(() => metered.length === 4);
  expect(new Set(metered)).toEqual(new Set(['a 1', 'b 2', 'b 4', 'c 3']));
});

test('it stops a streaming turn and drops the queue, and the old reader sees nothing of the new turn', async () => {
  const { chat, claude } = await setUp({ script: [fault.silence('Old'), 'New'] });
  const old = await chat.send('First', { messageId: 'a' });
  const queued = await chat.send('Queued', { messageId: 'b' });
  let seen = '';
  for await (const event of old.events()) {
    if (event.type !== 'text' || (seen += event.text) !== 'Old') continue;
    await chat.rewind('a');
    expect(await answer(chat, 'Again', { messageId: 'a' })).toMatchObject({ text: 'New' });
  }
  expect(seen).toBe('Old');
  await expect(old.result()).rejects.toMatchObject({ code: 'stopped' });
  await expect(queued.result()).rejects.toMatchObject({ code: 'stopped' });
  expect(texts(claude.requests.at(-1))).toEqual(['Again']);
});

test('a queued turn can be dropped while an earlier one goes on, and a decision stays in the audit', async () => {
  const pay = jest.fn(() => 'Paid');
  const { chat } = await setUp({ tools: [tool('pay', pay, { approval: true })], script: () => reply.call('pay', {}) });
  await chat.send('Pay', { messageId: 'a' });
  const [first] = (await untilStatus(chat, 'needs_approval')).approvals;
  for (const id of ['b', 'c']) await chat.send(id, { messageId: id });
  await chat.rewind('c');
  expect(await ids(chat)).toEqual(['a', 'b']);
  await chat.approve(first.id, { by: 'staff' });
  const second = await eventually(async () => (await chat.state()).approvals.find(({ id }) => id !== first.id));

  await chat.rewind('a');
  expect(await chat.state()).toMatchObject({
    status: 'idle',
    approvals: [],
    decisions: [{ id: first.id, by: 'staff' }],
  });
  await expect(chat.approve(second.id)).rejects.toMatchObject({ code: 'unknown_approval' });
  expect(await chat.transcript()).toEqual([]);
  expect(pay).toHaveBeenCalledTimes(1);
});

test('a dropped turn’s wait is withdrawn, and a kept turn’s outcome is told again', async () => {
  const { chat, claude } = await setUp({
    tools: [sign],
    script: [reply.call('sign', {}), 'Sent one', reply.call('sign', {}), 'Sent two', 'Signed', 'Signed again'],
  });
  await answer(chat, 'One', { messageId: 'a' });
  await answer(chat, 'Two', { messageId: 'b' });
  const [kept, dropped] = (await chat.state()).waiting;
  await chat.resolve(kept.id, 'the signature');
  await chat.turn(kept.id).result();

  await chat.rewind('b');
  expect(await chat.turn(kept.id).result()).toMatchObject({ text: 'Signed again' });
  expect(await ids(chat)).toEqual(['a', kept.id]);
  expect(texts(claude.requests.at(-1)).slice(-2)).toEqual(['Sent one', 'the signature']);
  expect(await chat.state()).toMatchObject({ status: 'idle', waiting: [] });
  await expect(chat.resolve(dropped.id, 'late')).rejects.toThrow();
});

test('a hand-off is taken back with its turn', async () => {
  const billing = defineAgent({ name: 'billing', system: 'Billing.' });
  const tools = [handOff(billing, { description: 'Bills.' })];
  const { chat, claude } = await setUp({
    system: 'Front.',
    tools,
    script: [reply.call(tools[0].name, {}), 'Billed', 'Front'],
  });
  await answer(chat, 'Bill me', { messageId: 'a' });
  expect((await chat.state()).agent).toBe('billing');
  await chat.rewind('a');
  await answer(chat, 'Hello', { messageId: 'a' });
  expect(JSON.stringify(claude.requests.at(-1).body.system)).toContain('Front.');
});

test('an outcome that is told again has a new result, from the agent that took the conversation back', async () => {
  const billing = defineAgent({ name: 'billing', system: 'Billing.' });
  const { chat, claude } = await setUp({
    system: 'Front.',
    tools: [sign, handOff(billing, { description: 'Bills.' })],
    script: [reply.call('sign', {}), 'Sent', reply.call('hand_off_to_billing', {}), 'Billed', 'Signed'],
  });
  await answer(chat, 'Sign');
  await answer(chat, 'Bill me', { messageId: 'b' });
  const [{ id }] = (await chat.state()).waiting;
  await chat.resolve(id, 'the signature');
  await chat.turn(id).result();

  claude.play(['Signed again']);
  await chat.rewind('b');
  expect(shown(await collect(chat.turn(id).events()))).toEqual(['Signed again']);
  expect(claude.requests[5].body.system[0].text).toBe('Front.');
});

test('a call that is dropped while wrapCall checks its result still ends for its readers', async () => {
  const [checking, held] = [latch(), latch()];
  const { chat } = await setUp({
    tools: [sign],
    wrapCall: (_, next) => next().then(() => (checking.open(), held.opened)),
    script: [reply.call('sign', {}), 'Sent'],
  });
  await answer(chat, 'Sign', { messageId: 'a' });
  const [{ id }] = (await chat.state()).waiting;
  await chat.resolve(id, 'the signature');
  await checking.opened;
  await chat.rewind('a');
  held.open('checked');
  await expect(chat.turn(id).result({ timeout: '10s' })).rejects.toMatchObject({ code: 'stopped' });
  expect(await chat.transcript()).toEqual([]);
});

test.each(['its own', 'another'])(
  'a paused reader does not mislead the next, after a rewind by %s client',
  async (by) => {
    const { chat, client, id } = await setUp({
      tools: [tool('pay', () => 'Paid', { approval: true })],
      script: [reply.call('pay', {}), 'New'],
    });
    const old = await chat.send('Pay', { messageId: 'a' });
    await untilStatus(chat, 'needs_approval');
    for await (const event of old.events()) {
      if (event.type !== 'approval') continue;
      await (by === 'another' ? new AgentClient({ client }).get(id) : chat).rewind('a');
      expect(await answer(chat, 'Again', { messageId: 'a' })).toMatchObject({ text: 'New' });
    }
    expect.assertions(1);
  },
);

test('rewinds at once from two callers, between rollovers, leave a conversation that answers', async () => {
  const { chat, client, id, claude } = await setUp({
    tools: [tool('read', () => 'ok')],
    script: ({ messages }) => (messages.at(-1).content === 'Last' ? 'Done' : reply.call('read', {})),
    limits: { maxSteps: 1000 },
    worker: { rollover: { events: 20 } },
  });
  for (let round = 0; round < 4; round++) {
    const before = claude.requests.length;
    await chat.send('Loop', { messageId: 'a' });
    await eventually(() => claude.requests.length > before + round);
    const outcomes = await Promise.allSettled([chat.rewind('a'), chat.rewind('a')]);
    expect(outcomes.map(({ reason }: any) => reason?.code ?? 'ok')).toEqual(
      expect.arrayContaining(['not_found', 'ok']),
    );
  }
  await answer(chat, 'Last');
  expect(await chat.transcript()).toHaveLength(2);
  expect((await historiesOf(client, id)).length).toBeGreaterThan(2);
});

test('a run cannot be rewound', async () => {
  const { agents, id } = await setUp({ script: [fault.silence('Hm')] });
  const turn = await agents.start('test', { id, message: 'Go' });
  await expect(agents.get(id).rewind(turn.id)).rejects.toMatchObject({ code: 'closed' });
  await turn.stop();
});
