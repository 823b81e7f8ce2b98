import { AsyncCompletionClient } from '@temporalio/client';
import { fault, reply } from 'durable-claude/testing';
import { afterTest, collect, latch, setUp, shown, tool } from '../support';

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

test('a long reply’s heartbeats do not pile up behind a server that is slow to answer', async () => {
  const answered = latch();
  const heartbeat = jest.spyOn(AsyncCompletionClient.prototype, 'heartbeat').mockReturnValue(answered.opened);
  afterTest(() => (answered.open(), heartbeat.mockRestore()));
  const { run } = await setUp({
    script: [reply.text('x'.repeat(20), { chunkChars: 1, chunkDelayMs: 30 })],
    heartbeatTimeout: '5m',
    worker: { heartbeatInterval: 10 },
  });
  expect((await run()).text).toBe('x'.repeat(20));
  // Each new character is a reason to send another. Only a request's heartbeats have details.
  expect(heartbeat.mock.calls.filter(([, details]) => details)).toHaveLength(1);
});
