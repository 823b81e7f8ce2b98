import { getEventListeners } from 'node:events';
import { fault, reply } from 'durable-claude/testing';
import fc from 'fast-check';
import { LiveText } from '../../dist/client/live-text';
import { afterTest, collect, setUp, tool } from '../support';

/** What a reader shows after following the events: each step's text, less what it was told to discard. */
function shown(events, channel = 'text') {
  const steps = [];
  for (const event of events) {
    if (event.type === channel) steps[event.step] = (steps[event.step] ?? '') + event.text;
    if (event.type === 'retry') steps[event.step] = '';
  }
  return steps.filter(Boolean);
}

test('text arrives before the reply is complete, and a retry tells the reader to discard it', async () => {
  const { chat, worker, startWorker, agent } = await setUp({
    script: [fault.silence('A first try'), 'The second try'],
  });
  const turn = await chat.send('Go');
  const events = [];
  for await (const event of turn.events()) {
    events.push(event);
    // The first reply never ends, so only live text can bring us here.
    if (shown(events)[0] === 'A first try' && event.type === 'text') await worker.stop().then(() => startWorker(agent));
  }
  expect(events.filter(({ type }) => type === 'retry')).toHaveLength(1);
  expect(shown(events)).toEqual(['The second try']);
});

test('readers who attach early, late and afterwards all end with the committed text', async () => {
  const long = '😀 word '.repeat(4000);
  const streamed = { chunkChars: 1001, chunkDelayMs: 40 };
  const script = [
    reply.call('t', { a: 1 }, { thinking: 'Let me see', text: 'Looking' }),
    fault.errorEvent('Lost', undefined, { holdMs: 400 }),
    reply.text(long, streamed),
  ];
  const { chat, agents } = await setUp({ tools: [tool('t', () => 'found')], script });
  const turn = await chat.send('Go');
  const early = [];
  let late;
  for await (const event of turn.events()) {
    early.push(event);
    if (shown(early)[1]?.length > 10_000) late ??= collect(agents.get(chat.id).turn(turn.id).events());
  }
  for (const events of [early, await late, await collect(turn.events())]) {
    expect(shown(events)).toEqual(['Looking', long]);
    expect(shown(events, 'thinking')).toEqual(['Let me see']);
    expect(events.filter(({ type }) => type === 'call' || type === 'result')).toMatchObject([
      { tool: 't', input: { a: 1 } },
      { tool: 't', isError: false, text: 'found' },
    ]);
    expect(events.every(({ text = '' }) => text.isWellFormed())).toBe(true);
  }
});

test('whatever heartbeats a reader happens to see, it ends with the committed text', () => {
  const attempts = fc.array(fc.record({ text: fc.stringMatching(/^[ab]{0,12}$/), failed: fc.boolean() }), {
    minLength: 1,
    maxLength: 4,
  });
  const polls = fc.array(fc.record({ attempt: fc.nat(3), length: fc.nat(12), tail: fc.integer({ min: 1, max: 12 }) }), {
    maxLength: 12,
  });
  fc.assert(
    fc.property(attempts, polls, (tries, seen) => {
      const reader = new LiveText();
      const events = seen.flatMap((poll) => {
        const index = poll.attempt % tries.length;
        const text = tries[index].text.slice(0, poll.length);
        const offset = Math.max(text.length - poll.tail, 0);
        const failures = tries.slice(0, index).filter(({ failed }) => failed).length;
        return [
          ...reader.streamed({
            turnId: 't',
            step: 1,
            seq: 1,
            attempt: index + 1,
            failures,
            text: { offset, text: text.slice(offset) },
          }),
        ];
      });
      const { text } = tries.at(-1);
      events.push(...reader.committed(2, { type: 'reply', step: 1, text, thinking: '' }));
      expect(shown(events).join('')).toBe(text);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('a long reply’s heartbeats pile up no listeners', async () => {
  const added = jest.spyOn(AbortSignal.prototype, 'addEventListener');
  afterTest(() => jest.restoreAllMocks());
  const { run } = await setUp({
    script: [reply.text('x'.repeat(40), { chunkChars: 1, chunkDelayMs: 30 })],
    worker: { heartbeatInterval: 10 },
  });
  await run();
  const signals = added.mock.contexts;
  expect(signals.length).toBeGreaterThan(10);
  expect(Math.max(...signals.map((signal) => getEventListeners(signal, 'abort').length))).toBeLessThan(10);
});
