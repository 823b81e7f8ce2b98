// The chaos run is worth only as much as its checks, so each is shown forged evidence here.
import { CHECKS } from '../../bench/chaos/checks';
import { makePlan } from '../../bench/chaos/plan';

const stamp = (number) => `stamp-${String(number).padStart(16, '0')}`;
const [FIRST, CHARGE, REFUND, LAST] = ['s1', 's1/c1', 's1/c2', 's2'].map((place) => `customer-1/m1/${place}`);

/** One message, a charge and an approved refund. The first request was lost once. */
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
  const records = kept.map(({ place, attempt, stamp }) => ({ place, attempt, stamp }));
  return {
    plan: {
      conversations: [{ id: 'customer-1', messages: [{ place: 'customer-1/m1' }] }],
      steps: new Map([
        [FIRST, { place: FIRST, calls }],
        [LAST, { place: LAST, calls: [] }],
      ]),
    },
    ledger: [
      effect('Claude', FIRST, attempt('1'), 0),
      { type: 'decision', place: REFUND, verdict: 'approved' },
      ...kept,
    ],
    workflows: [{ id: 'customer-1', status: 'COMPLETED', interruptions: [], failedTasks: [], records }],
    visits: [
      {
        id: 'customer-1',
        errors: [],
        answers: new Map([['customer-1/m1', [`${LAST} ${stamp(4)}`]]]),
        transcript: [{ content: 'customer-1/m1' }, ...kept.map(({ stamp }) => ({ content: [{ text: stamp }] }))],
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
    (run) => run.visits[0].transcript.push({ content: 'customer-1/m1' }),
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
  ['a failed workflow task', 'stuck', (run) => run.workflows[0].failedTasks.push('Nondeterminism')],
])('%s fails the check on "%s"', (_forgery, claim, forge) => {
  const run = soundRun();
  forge(run);
  expect(failing(run)).toContainEqual(expect.stringContaining(claim));
});

test('the plan follows from the seed, and has as many faults as were asked for', () => {
  const size = { conversations: 200, faults: 108 };
  const plan = makePlan('1', size);
  expect(makePlan('1', size)).toEqual(plan);
  expect(makePlan('2', size)).not.toEqual(plan);
  expect(plan.processFaults.length + plan.claudeFaults.size).toBe(108);
});
