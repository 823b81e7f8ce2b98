// The chaos run is worth only as much as its checks, so each is shown forged evidence here.
import { CHECKS } from '../../bench/chaos/checks';
import { CLAUDE_FAULTS, PROCESS_ROUND } from '../../bench/chaos/fault-plan';
import { CARD_NUMBER } from '../../bench/chaos/names';
import { makePlan } from '../../bench/chaos/plan';

const stamp = (number) => `stamp-${String(number).padStart(16, '0')}`;
const [FIRST, CHARGE, REFUND, LAST] = ['s1', 's1/c1', 's1/c2', 's2'].map((place) => `customer-1/m1/${place}`);

/** A tenant's one message, a charge and an approved refund. The first request was lost once. */
function soundRun(): any {
  const attempt = (activityId, number = 1) => ({ runId: 'run', activityId, number });
  const effect = (by, place, attempt, number, saw = []) => ({
    type: 'effect',
    by,
    place,
    attempt,
    stamp: stamp(number),
    customers: ['customer-1'],
    saw,
    request: by === 'Claude' ? { apiKey: 'key-of-north', agent: 'desk', isPrepared: true, isNoted: true } : undefined,
  });
  const kept = [
    effect('Claude', FIRST, attempt('1', 2), 1),
    effect('charge', CHARGE, attempt('2'), 2),
    effect('refund', REFUND, attempt('3'), 3),
    effect('Claude', LAST, attempt('4'), 4, [1, 2, 3].map(stamp)),
  ];
  const calls = [
    { place: CHARGE, tool: 'charge' },
    { place: REFUND, tool: 'refund', verdict: 'approved' },
  ];
  const records = kept.map(({ by, place, attempt, stamp }) => ({
    place,
    attempt,
    stamp,
    text: by === 'Claude' ? stamp : undefined,
  }));
  return {
    plan: {
      conversations: [{ id: 'customer-1', tenant: 'north', messages: [{ place: 'customer-1/m1' }] }],
      steps: new Map([
        [FIRST, { place: FIRST, calls, agent: 'desk', tokens: 1000 }],
        [LAST, { place: LAST, calls: [], agent: 'desk', tokens: 1000 }],
      ]),
    },
    ledger: [
      effect('Claude', FIRST, attempt('1'), 0),
      { type: 'decision', place: REFUND, verdict: 'approved' },
      ...calls.map(({ place }) => ({ type: 'hook', name: 'wrapCall', place })),
      ...kept,
      { type: 'metering', conversationId: 'customer-1', number: 1, status: 'done', tokens: 3000 },
    ],
    workflows: [{ id: 'customer-1', status: 'COMPLETED', interruptions: [], failedTasks: [], records }],
    visits: [
      {
        id: 'customer-1',
        errors: [],
        answers: new Map([['customer-1/m1', [`${LAST} ${stamp(4)}`]]]),
        readings: [{ task: 'customer-1/m1', by: 'page', text: `${stamp(1)} ${stamp(4)}` }],
        turns: [{ id: 'customer-1/m1', number: 1, status: 'done', tokens: 3000 }],
        tokens: 3000,
        transcript: [
          { role: 'user', content: 'customer-1/m1' },
          ...kept.map(({ stamp }) => ({ content: [{ text: stamp }] })),
        ],
      },
    ],
    rejections: [],
    accidents: [],
  };
}

const failing = (run) => Object.keys(CHECKS).filter((claim) => [...CHECKS[claim](run)].length > 0);
const effectAt = (run, place) => run.ledger.findLast((entry) => entry.place === place);
function repeat(run, place, attempt) {
  const effect = effectAt(run, place);
  run.ledger.push({ ...effect, stamp: stamp(9), attempt: { ...effect.attempt, ...attempt } });
}

test('a run that repeats only an unrecorded attempt passes every check', () => {
  expect(failing(soundRun())).toEqual([]);
});

test.each([
  ['a message with no answer', 'exactly one outcome', (run) => run.visits[0].answers.clear()],
  [
    'another answer than the recorded one',
    'exactly one outcome',
    (run) => run.visits[0].answers.set('customer-1/m1', ['Hi']),
  ],
  [
    'a message taken twice',
    'exactly one outcome',
    (run) => run.visits[0].transcript.push({ role: 'user', content: 'customer-1/m1' }),
  ],
  ['a call with no result', 'lost or replaced', (run) => run.workflows[0].records.splice(1, 1)],
  ['a losing reply in a later request', 'lost or replaced', (run) => (effectAt(run, LAST).saw[0] = stamp(0))],
  ['a transcript with a hole', 'lost or replaced', (run) => run.visits[0].transcript.splice(2, 1)],
  ['an attempt after the recorded one', 'ran again', (run) => repeat(run, FIRST, { number: 3 })],
  ['an attempt that ran twice', 'ran again', (run) => repeat(run, FIRST, {})],
  ['a step repeated after a rollover', 'ran again', (run) => repeat(run, FIRST, { runId: 'next', number: 0 })],
  ['a step recorded twice', 'ran again', (run) => run.workflows[0].records.push(run.workflows[0].records[0])],
  ["a record of a lost attempt's reply", 'ran again', (run) => (run.workflows[0].records[0].stamp = stamp(0))],
  ['a second charge', 'ran twice', (run) => repeat(run, CHARGE, { number: 2 })],
  ['a refund that was denied', 'unapproved', (run) => (run.ledger[1].verdict = 'denied')],
  ['a refund before its approval', 'unapproved', (run) => run.ledger.push(...run.ledger.splice(1, 1))],
  ["a stranger's data in a request", "another's data", (run) => effectAt(run, LAST).customers.push('customer-12')],
  [
    "a stranger's data in a transcript",
    "another's data",
    (run) => run.visits[0].transcript.push({ content: ['customer-12'] }),
  ],
  ['an open workflow', 'stuck', (run) => (run.workflows[0].status = 'RUNNING')],
  [
    'a failed workflow task',
    'stuck',
    (run) => run.workflows[0].failedTasks.push({ reason: 'Nondeterminism', worker: 'current 1' }),
  ],
  [
    'a background call whose outcome began no turn',
    'exactly one outcome',
    (run) => (run.plan.steps.get(FIRST).calls[0].tool = 'post'),
  ],
  [
    'a turn that outlived its budget',
    'exactly one outcome',
    (run) => (run.plan.conversations[0].messages[0].fails = 'token_limit'),
  ],
  [
    'an outside result that Claude never saw',
    'lost or replaced',
    (run) => {
      run.plan.steps.get(FIRST).calls[0].tool = 'sign';
      run.ledger.push({ type: 'answer', place: CHARGE, stamp: stamp(8) });
    },
  ],
  ["a lost attempt's text on a page", 'every reader', (run) => (run.visits[0].readings[0].text += stamp(0))],
  ['a page that missed a step', 'every reader', (run) => (run.visits[0].readings[0].text = stamp(4))],
  ['a call that wrapCall refused', 'past a hook', (run) => (run.ledger[2].refuses = true)],
  ['a message that onMessage never saw', 'past a hook', (run) => (effectAt(run, LAST).request.isNoted = false)],
  ['a prompt that prepare did not make', 'past a hook', (run) => (effectAt(run, LAST).request.isPrepared = false)],
  [
    'a request for a declined message',
    'past a hook',
    (run) => (run.plan.conversations[0].messages[0].fails = 'declined'),
  ],
  ['a card number in the history', 'past a hook', (run) => (run.workflows[0].records[0].text += CARD_NUMBER)],
  ['a card number on a page', 'past a hook', (run) => (run.visits[0].readings[0].text += CARD_NUMBER)],
  ['a hand-off that did not last', 'right agent', (run) => (run.plan.steps.get(LAST).agent = 'billing')],
  ["another tenant's key", 'key served', (run) => (effectAt(run, LAST).request.apiKey = 'key-of-south')],
  ['a turn with no metering', 'metered', (run) => run.ledger.pop()],
  [
    'a rewound turn with no metering',
    'metered',
    (run) => (run.visits[0].turns[0].number = run.ledger.at(-1).number = 2),
  ],
  ['a metering with the wrong status', 'metered', (run) => (run.ledger.at(-1).status = 'failed')],
  ['usage that belongs to no turn', 'metered', (run) => (run.visits[0].tokens += 1)],
  ['a reply that nobody counted', 'metered', (run) => (run.plan.steps.get(LAST).tokens = 2001)],
  ['replies far over the budget', 'budget', (run) => (run.plan.steps.get(LAST).tokens = 640_000)],
  ['broken requests far over the budget', 'budget', (run) => (run.visits[0].turns[0].tokens = 640_000)],
])('%s fails the check on "%s"', (_forgery, claim, forge) => {
  const run = soundRun();
  forge(run);
  expect(failing(run)).toContainEqual(expect.stringContaining(claim));
});

test('the plan follows from the seed, and has every kind of fault, as many as were asked for', () => {
  const size = { conversations: 42, processFaults: 10, claudeFaults: 96, upgrade: true };
  const plan = makePlan('1', size);
  expect(makePlan('1', size)).toEqual(plan);
  expect(makePlan('2', size)).not.toEqual(plan);
  expect(plan.processFaults.map(({ kind }) => kind).sort()).toEqual([...PROCESS_ROUND].sort());
  expect(plan.claudeFaults.size).toBe(96);
  expect(new Set(plan.claudeFaults.values())).toEqual(new Set(CLAUDE_FAULTS));
});
