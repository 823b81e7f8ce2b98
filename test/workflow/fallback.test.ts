import { fault, reply } from 'durable-claude/testing';
import {
  answer,
  callsThenDone,
  collect,
  eventually,
  isSummary,
  messagesIn,
  newId,
  setUp,
  shown,
  tool,
  untilStatus,
} from '../support';

const [FIRST, SECOND, THIRD] = ['claude-sonnet-5-6', 'claude-haiku-5-5', 'claude-opus-5-6'];
const soon = (status) => fault.status(status, { headers: { 'retry-after-ms': '1' } });
const RETIRED = fault.status(404, { message: 'model: gone' });
const modelsAsked = (claude) => claude.requests.map(({ body }) => body.model);
const thoughtsIn = ({ body }) => JSON.stringify(body.messages).match(/Thought \d/g) ?? [];

test('takes over after three overloads, 5xx or 429s, and at once from a retired model or a long wait', async () => {
  const { agents, claude } = await setUp({
    fallbackModels: [SECOND],
    prices: { [FIRST]: { input: 9, output: 9 }, [SECOND]: { input: 0, output: 2 } },
  });
  for (const [failure, tries] of [
    [soon(529), 3],
    [soon(500), 3],
    [soon(429), 3],
    [RETIRED, 1],
    [fault.status(429, { headers: { 'retry-after': '50' } }), 1],
    // The worker is now holding back requests to the first model.
    [undefined, 0],
  ] as const) {
    claude.requests.length = 0;
    claude.play(({ model }) => (model === FIRST ? failure : reply.text('Here', { usage: { output_tokens: 500 } })));
    const turn = await agents.start('test', { message: 'Go' });
    const events = await collect(turn.events());
    expect(events.filter(({ type }) => type === 'fallback')).toEqual([
      { type: 'fallback', step: 1, from: FIRST, to: SECOND, reason: expect.any(String) },
    ]);
    expect(shown(events)).toEqual(['Here']);
    const { usage, cost } = await turn.result();
    expect([Object.keys(usage), cost]).toEqual([[SECOND], 0.001]);
    expect(modelsAsked(claude)).toEqual([...Array(tries).fill(FIRST), SECOND]);
  }
});

test('keeps the rest of the turn, gives the next turn back, and sends all thinking back unchanged', async () => {
  const { chat, claude } = await setUp({
    fallbackModels: [SECOND],
    tools: [tool('t', () => 'ok')],
    worker: { rollover: { events: 20 } },
    script: [
      reply.call('t', {}, { thinking: 'Thought 1' }),
      RETIRED,
      reply.call('t', {}, { thinking: 'Thought 2' }),
      reply.text('Done', { thinking: 'Thought 3' }),
      reply.call('t', {}, { thinking: 'Thought 4' }),
      'Back',
    ],
  });
  expect(Object.keys((await answer(chat, 'Go')).usage)).toEqual([FIRST, SECOND]);
  expect(Object.keys((await answer(chat, 'Again')).usage)).toEqual([FIRST]);
  expect(modelsAsked(claude)).toEqual([FIRST, FIRST, SECOND, SECOND, FIRST, FIRST]);
  const thoughts = ['Thought 1', 'Thought 2', 'Thought 3', 'Thought 4'];
  expect(claude.requests.map(thoughtsIn)).toEqual([0, 1, 1, 2, 3, 4].map((count) => thoughts.slice(0, count)));
  const last = messagesIn(claude.requests.at(-1));
  for (const sent of claude.requests.map(messagesIn)) expect(sent).toEqual(last.slice(0, sent.length));
  expect(JSON.stringify(await chat.turns()).match(/Thought \d/g)).toEqual(thoughts);
  expect(claude.rejections).toEqual([]);
});

test('counts replies that an overload broke off, and gives each model its own tries', async () => {
  const broken = fault.errorEvent('Half');
  const { chat, claude } = await setUp({
    fallbackModels: [SECOND, THIRD],
    script: [broken, broken, broken, broken, 'Whole'],
  });
  const turn = await chat.send('Go');
  const events = await collect(turn.events());
  expect(shown(events)).toEqual(['Whole']);
  expect(events.filter(({ type }) => type === 'blocked')).toEqual([]);
  expect(modelsAsked(claude)).toEqual([FIRST, FIRST, SECOND, SECOND, THIRD]);
  expect(Object.keys((await turn.result()).usage)).toEqual([FIRST, SECOND, THIRD]);
});

test('goes down the list, blocks when no model is left, and starts from the top again', async () => {
  const { chat, claude } = await setUp({ fallbackModels: [SECOND, THIRD], script: () => RETIRED });
  const turn = await chat.send('Go');
  await untilStatus(chat, 'blocked');
  expect(modelsAsked(claude).slice(0, 3)).toEqual([FIRST, SECOND, THIRD]);
  claude.play(['Back']);
  await chat.resume();
  expect(Object.keys((await turn.result()).usage)).toEqual([FIRST]);
});

test('is not used for a bad key, a bad request or a passing overload', async () => {
  const { agents, run, claude } = await setUp({ fallbackModels: [SECOND], script: [soon(529), soon(529), 'Fine'] });
  await run();
  claude.play(() => fault.status(400, { message: 'temperature: not allowed' }));
  await expect(agents.run('test', { message: 'Go' })).rejects.toMatchObject({ code: 'rejected' });
  claude.play(() => fault.status(401));
  const other = agents.conversation('test', { id: newId() });
  await other.send('Go');
  await untilStatus(other, 'blocked');
  expect(modelsAsked(claude)).not.toContain(SECOND);
});

test('gets no more max_tokens than it allows', async () => {
  const { chat, claude } = await setUp({
    fallbackModels: ['claude-haiku-4-5'],
    params: { max_tokens: 100_000 },
    script: [RETIRED, 'Here'],
  });
  const turn = await chat.send('Go');
  expect((await turn.result()).text).toBe('Here');
  expect(claude.requests.map(({ body }) => body.max_tokens)).toEqual([100_000, 64_000]);
  expect(await chat.request(turn.id, 1)).toEqual(claude.requests[1].body);
});

test.each([
  ['a setting', 'This model does not support the effort parameter.'],
  ['a block', 'messages.0.content.0: not supported by this model'],
  ['the length', 'prompt is too long: 300000 tokens > 200000 maximum'],
])('that rejects %s costs neither the turn nor any of the transcript', async (_, message) => {
  const { chat, claude } = await setUp({ fallbackModels: [SECOND, THIRD], script: ['One'] });
  await answer(chat, 'Hello');
  const before = await chat.transcript();
  claude.play(({ model }) => (model === FIRST ? soon(529) : fault.status(400, { message })));
  const turn = await chat.send('Go');
  await eventually(async () => ['blocked', 'idle'].includes((await chat.state()).status) && claude.requests[4]);
  expect((await chat.state()).blocked?.reason).toContain(message);
  expect(modelsAsked(claude).slice(1, 6)).toEqual([FIRST, FIRST, FIRST, SECOND, THIRD]);
  claude.play(['Back']);
  await chat.resume();
  expect(Object.keys((await turn.result()).usage)).toEqual([FIRST]);
  expect((await chat.transcript()).slice(0, 2)).toEqual(before);
});

describe('behind a retired model', () => {
  const ended = async (chat, message) => {
    const turn = await chat.send(message);
    const events = [];
    for await (const event of turn.events()) {
      expect(event.type).not.toBe('blocked');
      events.push(event.type);
    }
    return { events, result: await turn.result().catch((error) => error) };
  };

  const rejecting = (message) => fault.status(400, { message });

  test('fails a bad request at once, repairs and compacts, as the first model would', async () => {
    const { chat, claude } = await setUp({ fallbackModels: [SECOND] });
    const play = (next) =>
      claude.play((request) => (request.model === FIRST ? RETIRED : isSummary(request) ? 'A summary' : next()));
    play(() => rejecting('effort: not allowed'));
    expect((await ended(chat, 'Bad')).result).toMatchObject({ code: 'rejected' });

    const script = [
      reply.text('One', { thinking: 'Thought 1' }),
      rejecting('messages.1.content.0: Invalid `signature` in `thinking` block'),
      'Two',
      rejecting('prompt is too long'),
      'Three',
    ];
    play(() => script.shift());
    await answer(chat, 'Hello');
    expect(await ended(chat, 'Again')).toMatchObject({
      events: expect.arrayContaining(['repair']),
      result: { text: 'Two' },
    });
    expect(await ended(chat, 'More')).toMatchObject({
      events: expect.arrayContaining(['compaction']),
      result: { text: 'Three' },
    });
  });

  test('leaves a request to a model that is only busy, even one that seemed retired before', async () => {
    const { chat, claude } = await setUp({ fallbackModels: [SECOND], script: [RETIRED, 'One'] });
    await answer(chat, 'Hello');
    claude.play(({ model }) => (model === FIRST ? soon(529) : rejecting('effort: not allowed')));
    await chat.send('Go');
    expect((await untilStatus(chat, 'blocked')).blocked.reason).toContain('effort');
  });
});

test('also writes a summary that the first model cannot', async () => {
  const script = callsThenDone('read', 6);
  const { chat } = await setUp({
    fallbackModels: [SECOND],
    tools: [tool('read', () => 'x'.repeat(4000))],
    contextWindow: 5000,
    script: (request) =>
      isSummary(request) ? (request.model === FIRST ? RETIRED : `Summary by ${request.model}`) : script.shift(),
  });
  await answer(chat, 'Read');
  expect((await chat.transcript())[0].content).toContain(`Summary by ${SECOND}`);
});
