import { load, save } from '../../dist/workflows/engine';
import {
  afterCancellation,
  afterClose,
  afterFailure,
  isCancelled,
  isClosing,
} from '../../dist/workflows/engine/state/life-cycle';
import { usageOf } from './agents';
import { Stage, text } from './stage';

const problem = { code: 'unknown_agent', message: 'No such agent.' } as const;
const sizeOf = ({ state }) => save(state).join().length;

describe('the life cycle', () => {
  const events = { close: afterClose, fail: (now) => afterFailure(now, problem), cancel: afterCancellation };
  test.each([
    ['', 'open', undefined, false, false],
    ['close', 'closing', undefined, true, false],
    ['fail', 'ending', 'unknown_agent', false, false],
    ['fail close', 'ending', 'unknown_agent', true, false],
    ['close cancel', 'ending', 'closed', true, true],
    ['fail cancel', 'ending', 'unknown_agent', false, true],
    ['cancel fail', 'ending', 'closed', false, true],
  ])('after "%s" it is %s, and reports the first problem', (names, phase, code, closing, cancelled) => {
    const now = names
      .split(' ')
      .filter(Boolean)
      .reduce((before, name) => events[name](before), { phase: 'open' } as any);
    expect([now.phase, now.problem?.code, isClosing(now), isCancelled(now)]).toEqual([phase, code, closing, cancelled]);
  });

  test('a closing conversation answers its queue first, and a closed one stays closed', () => {
    const chat = new Stage();
    for (const id of ['one', 'two']) chat.send(id);
    chat.signal('close');
    chat.send('late');
    chat.reply();
    expect(chat.completion).toBeUndefined();
    chat.reply();
    expect(chat.completion).toEqual({ type: 'complete', value: { usage: usageOf(2) } });
    expect(['one', 'two', 'late'].map((id) => chat.outcomeOf(id))).toEqual(['result', 'result', 'closed']);
    for (const event of Object.values(events)) expect(event(chat.state.lifeCycle)).toEqual({ phase: 'closed' });
  });

  test('a failure to load the agent fails the queue too', () => {
    const chat = Object.assign(new Stage(), { loadsAgents: false });
    for (const id of ['one', 'two']) chat.send(id);
    chat.finish('pin', { type: 'failed', problem });
    expect([chat.outcomeOf('two'), chat.completion.failure.code]).toEqual([problem.code, problem.code]);
  });
});

describe('saved state', () => {
  test('holds every change, and its turn goes on', () => {
    const chat = new Stage();
    for (const id of ['a', '2', '1']) chat.send(id);
    const id = chat.call('pay', { type: 'needs_approval' });
    chat.update('deny', { id });
    chat.reply([], { stopReason: 'server_timeout' });
    chat.finish('ask', { type: 'blocked', reason: 'No key', limitMs: 60_000 });
    const page = { key: 'key', size: 4, bytes: 4 };
    chat.signal('page', { ...page, offset: 0, text: '"a' });
    const before = [chat.status, chat.turns, chat.transcript];

    chat.deliver({ type: 'grown' });
    expect(chat.state.run.runId).not.toBe('run');
    expect([chat.status, chat.turns, chat.transcript]).toEqual(before);
    expect(chat.status).toMatchObject({ usage: usageOf(2), blocked: { reason: 'No key' }, decisions: [{ id }] });
    chat.signal('page', { ...page, offset: 2, text: 'b"' });
    chat.signal('send', { messageId: 'paged', parcel: { key: 'key' } });
    chat.wait();
    for (let left = 2; left > 0; left--) chat.reply([], { stopReason: 'server_timeout' });
    expect(chat.turns.map(({ status, message }) => [status, message])).toEqual([
      ['failed', 'Message a'],
      ['running', 'Message 2'],
      ['queued', 'Message 1'],
      ['queued', 'ab'],
    ]);
  });

  test('from a later release is not guessed at', () => {
    expect(() => load([JSON.stringify({ version: 99, state: {} })])).toThrow(/version 99.*newer/);
  });
});

test("readers get an outcome without its notice, and a message that steered the outcome's turn whole", () => {
  const chat = new Stage();
  const steering = [text('First'), text('Second')];
  chat.send('one');
  const id = chat.call('order', { type: 'wait', kind: 'external', input: {}, maxChars: 100, background: true });
  chat.reply();
  chat.update('reject', { id, message: 'Sold out' });
  chat.send('steering', steering, true);
  chat.call('plain', { type: 'result', content: 'Fine' });
  chat.finish('ask', { type: 'rejected', message: 'No.' });
  expect(chat.turns[1]).toMatchObject({
    message: 'The call was rejected: Sold out',
    steering: [{ message: steering }],
  });
});

describe('over thousands of turns', () => {
  const chat = new Stage({ a: { compaction: { contextWindow: 1_000_000, maxBytes: 500_000 } } });
  const sizes: number[] = [];
  let waiting: string;

  beforeAll(() => {
    chat.send('order');
    waiting = chat.call('order', { type: 'wait', kind: 'external', input: {}, maxChars: 100, background: true });
    chat.reply();
    for (let number = 1; number <= 2000; number++) {
      chat.send(`turn ${number}`, 'Q'.repeat(4000));
      if (chat.running('summarize')) chat.finish('summarize', { type: 'summary', text: 'So far', usage: {} });
      if (chat.running('archive')) {
        chat.finish('archive');
        if (number > 1200) sizes.push(sizeOf(chat));
      }
      chat.reply([text('A'.repeat(4000))]);
    }
  });

  test('the state stops growing', () => {
    expect(sizes.length).toBeGreaterThan(10);
    expect(Math.max(...sizes)).toBeLessThan(2_500_000);
    // Only the ids add up.
    expect(sizes.at(-1) - sizes[0]).toBeLessThan(50_000);
  });

  test('every turn stays whole, and keeps its result', () => {
    const said = (turns) => turns.slice(1).map(({ id, message, steps, usage }) => [id, message, steps[0].text, usage]);
    const all = Array.from({ length: 2000 }, (_, index) => [
      `turn ${index + 1}`,
      'Q'.repeat(4000),
      'A'.repeat(4000),
      usageOf(1),
    ]);
    expect([said(chat.turns), said(chat.archived.turns(300))]).toEqual([all, all]);
    expect(['turn 1900', 'turn 1500', 'turn 1'].map((id) => chat.outcomeOf(id))).toEqual([
      'result',
      'result',
      'result',
    ]);
    expect(chat.state.log.parts.length).toBeLessThan(32);
  });

  test('a message whose turn has left the state is not answered again', () => {
    chat.send('turn 1');
    expect([chat.turns.filter(({ id }) => id === 'turn 1').length, chat.jobs]).toEqual([1, []]);
  });

  test('a call still waits, and its outcome starts a turn', () => {
    chat.update('reject', { id: waiting, message: 'Sold out' });
    expect(chat.turns.at(-1)).toMatchObject({ id: waiting, status: 'running' });
    expect(chat.archived.turns(1, 'turn 1')[0].steps[0].calls[0].waits).toMatchObject([{ until: expect.any(String) }]);
  });
});

test('the oldest ids are forgotten in the end, but never one that waits', () => {
  const chat = new Stage();
  for (const id of ['running', 'queued']) chat.send(id);
  chat.state.log.forgotten = Array.from({ length: 10_000 }, (_, index) => `old ${index}`);
  chat.together(() => {
    for (let index = 0; index < 1100; index++) chat.send(`empty ${index}`, '');
  });
  const isKnown = (id) => chat.read({ name: 'turn', id })[0]?.type === 'turn';
  expect(['running', 'queued', 'empty 0', 'old 100', 'old 99'].map(isKnown)).toEqual([true, true, true, true, false]);
});

test('a turn that is blocked for days adds no entry for each try', () => {
  const chat = new Stage();
  chat.talk('one');
  chat.send('two');
  for (let tries = 0; tries < 1000; tries++) {
    chat.finish('ask', { type: 'blocked', reason: 'No key', limitMs: 30 * 24 * 3600_000 });
    chat.wait();
  }
  expect(chat.state.log.entries.length).toBeLessThan(20);
});
