import { Conversation } from '../../dist/workflows/state/conversation';
import { isCancelled, isClosing } from '../../dist/workflows/state/life-cycle';
import { writeAsRelease010 } from '../../dist/workflows/state/release-0.1.0';
import { initialState } from '../../dist/workflows/state/saved-state';
import { readSnapshot } from '../../dist/workflows/state/snapshot';

const start = { agent: 'test', context: { tenant: 'a' }, oneTurn: false };
const fresh = (publish = () => {}) => new Conversation({ state: initialState(start), messages: [] }, publish);
const saved = (conversation) => conversation.snapshot();
const restored = (lines) => new Conversation(readSnapshot(lines), () => {});
const usage = {
  model: { input_tokens: 1, output_tokens: 2, cache_creation_input_tokens: 3, cache_read_input_tokens: 4 },
};
const problem = { code: 'unknown_agent', message: 'No such agent.' };

describe('the life cycle', () => {
  const events = { close: (c) => c.requestClose(), fail: (c) => c.fail(problem), cancel: (c) => c.cancel() };
  test.each([
    ['', 'open', undefined, false, false],
    ['close', 'closing', undefined, true, false],
    ['fail', 'ending', 'unknown_agent', false, false],
    ['fail close', 'ending', 'unknown_agent', true, false],
    ['close cancel', 'ending', 'closed', true, true],
    ['fail cancel', 'ending', 'unknown_agent', false, true],
    ['cancel fail', 'ending', 'closed', false, true],
  ])('after "%s" it is %s, and reports the first problem', (names, phase, code, closing, cancelled) => {
    const conversation = fresh();
    for (const name of names.split(' ').filter(Boolean)) events[name](conversation);
    const now = conversation.state.lifeCycle;
    expect([now.phase, now.problem?.code, isClosing(now), isCancelled(now)]).toEqual([phase, code, closing, cancelled]);
  });

  test('a closing conversation is over only when its queue is empty, and a closed one stays closed', () => {
    const conversation = fresh();
    conversation.queue.add({ id: 'a', content: 'Hello' });
    conversation.requestClose();
    expect(conversation.isOver).toBe(false);
    conversation.markClosed(problem);
    expect(conversation.journal.outcomeOf('a')).toMatchObject({ failure: problem });
    for (const event of Object.values(events)) event(conversation);
    expect(conversation.state.lifeCycle).toEqual({ phase: 'closed' });
  });
});

describe('a snapshot', () => {
  test('holds every change, and its turn can be changed again', () => {
    const before = fresh();
    for (const id of ['a', '2', '1']) {
      before.journal.open(id);
      before.queue.add({ id, content: `Message ${id}` });
    }
    before.beginTurn().countSetback('discards');
    before.queue.take(({ id }) => id === '2');
    before.transcript.rewrite((items) => [...items, { message: { role: 'assistant', content: 'Yes' } }]);
    before.charge(usage);
    before.block({ reason: 'No key', since: 1, retries: 0, delayMs: 5 });
    before.waits.begin({ approval: { id: 'call', tool: 'pay' }, agents: [] });
    before.waits.decide({ id: 'call' }, 'denied');
    before.uploads.addPage({ key: 'key', size: 4, offset: 0, text: '"a' });

    const after = restored(saved(before));
    expect(saved(after)).toEqual(saved(before));
    expect(after.queue.first.id).toBe('1');
    expect([after.transcript.revision, after.transcript.at(1).content]).toEqual([1, 'Yes']);
    expect(after.state).toMatchObject({ usage, blocked: { reason: 'No key' } });
    expect(after.waits.decisionOn('call').verdict).toBe('denied');
    expect(after.turn.countSetback('discards')).toBe(2);
    after.uploads.addPage({ key: 'key', size: 4, offset: 2, text: 'b"' });
    expect(after.uploads.take({ key: 'key' })).toBe('ab');
  });

  test('from a later release is not guessed at', () => {
    expect(() => readSnapshot([JSON.stringify({ version: 99, state: {} })])).toThrow(/version 99.*newer/);
  });

  test('in the form of 0.1.0 is the same whether or not sub-agents were logged', () => {
    const [logged, plain] = [fresh(), fresh()];
    for (let step = 1; step <= 600; step++) {
      const call = { step, id: `call-${step}`, tool: 'ask' };
      for (const { journal } of [logged, plain]) journal.log('a', { type: 'call', ...call, input: 'x'.repeat(1000) });
      logged.journal.logSubAgent('a', { type: 'sub_agent', ...call, agent: 'helper', conversationId: 'child' });
    }
    expect(logged.snapshot(writeAsRelease010)).toEqual(plain.snapshot(writeAsRelease010));
    // They are dropped with the events around them.
    expect(['"call-1"', '"call-600"'].map((id) => saved(logged)[0].includes(JSON.stringify(id).slice(1, -1)))).toEqual([
      false,
      true,
    ]);
  });

  test('from 0.1.0 loses none of its fields', () => {
    const blocked = { reason: 'No key', since: 1, retries: 2, delayMs: 3, resumed: true };
    const resume = { token: 'token', revision: 1 };
    const old = {
      start,
      fields: {
        definition: { request: { model: 'old' } },
        upgrade: { type: 'pinned', definition: { request: { model: 'new' } }, mark: 'mark' },
        answered: true,
        repin: true,
        sealed: false,
        contextWindow: 1000,
        container: { id: 'container', expiresAt: '2020-01-01', turnId: 'a' },
        turn: {
          id: 'a',
          messageIds: ['a', 'b'],
          steps: 2,
          announcedStep: 3,
          text: 'So far',
          usage,
          setbacks: { discards: 1, pauses: 2, overflows: 1, invalidOutputs: 1 },
          maxTokens: 200,
          mustCompact: true,
          summaryRefused: true,
          resume,
          blocked,
          stopped: true,
        },
        lastTurnId: 'z',
        exchange: { user: 'Hi', claude: 'So far' },
        decisions: [{ id: 'call', tool: 'pay', verdict: 'denied', at: '2020-01-01' }],
        usage,
        closing: true,
        reportedBlock: 'No key',
      },
      transcript: { entries: [], revision: 1, serverCalls: ['server'], refusals: 2, mark: { id: 'mark', length: 0 } },
      inbox: [{ id: 'c', content: 'Next', bytes: 6, steer: true }],
      journal: {
        seq: 7,
        records: [
          ['z', { outcome: null }],
          ['a', {}],
          ['b', { joined: 'a' }],
        ],
        settled: ['z'],
        events: [],
      },
      uploads: [['key', { text: '"a"', size: 3, touchedAt: 1 }]],
    };
    const conversation = restored(saved(restored([JSON.stringify(old)])));
    expect(conversation.turn).toMatchObject({ compactionPostponed: true, resumption: resume });
    expect(conversation.state).toMatchObject({
      lifeCycle: { phase: 'closing' },
      blocked,
      pin: { contextWindow: 1000 },
    });
    expect(conversation.transcript.countRejection()).toBe(3);
    expect(conversation.journal.view('b').lines).toEqual(['{"type":"turn","turnId":"a"}']);
    expect(conversation.uploads.take({ key: 'key' })).toBe('a');
    const snapshot = readSnapshot([JSON.stringify(old)]);
    for (const part of [snapshot.state, snapshot.state.pin, snapshot.state.turn]) part.addedSince = 1;
    expect(JSON.parse(writeAsRelease010(snapshot)[0])).toEqual(old);
  });
});

test('the journal forgets the oldest ended message, and never one that waits', () => {
  const { journal } = fresh();
  journal.open('waiting');
  for (let index = 0; index < 10_000; index++) {
    journal.open(`ended ${index}`);
    journal.failMessage(`ended ${index}`, problem);
  }
  expect(['waiting', 'ended 0', 'ended 1'].map((id) => journal.knows(id))).toEqual([true, false, true]);
});
