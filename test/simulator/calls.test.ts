import { DECLINED, Stage } from './stage';

const APPROVAL = { type: 'needs_approval', timeoutMs: 60_000 };
const IN_BACKGROUND = { type: 'wait', kind: 'external', input: {}, maxChars: 100, background: true };

function withCall(name, outcome, agents = {}) {
  const chat = new Stage(agents);
  chat.send('one');
  return { chat, id: chat.call(name, outcome) };
}

describe('a stop withdraws what its turn began in the background', () => {
  test.each([
    ['approval', { ...APPROVAL, background: true }, 'approve', 'unknown_approval'],
    ['wait', IN_BACKGROUND, 'reject', 'unknown_call'],
  ])('even if an answer to the %s follows in the same task', (_, outcome, name, refusal) => {
    const { chat, id } = withCall('plain', outcome);
    chat.together(() => {
      chat.signal('stop');
      chat.update(name, name === 'reject' ? { id, message: 'No' } : { id });
    });
    chat.wait();
    expect([chat.answers[name], chat.running('tool'), chat.outcomeOf(id)]).toEqual([refusal, undefined, 'stopped']);
    expect(chat.status).toMatchObject({ status: 'idle', approvals: [], waiting: [] });
    expect(chat.transcript.at(-1).content).toContain('these calls were withdrawn and will have no outcome: plain');
  });

  test('but not a call that had its answer first, nor that of an earlier turn', () => {
    const { chat, id: earlier } = withCall('order', IN_BACKGROUND);
    chat.reply();
    chat.send('two');
    const id = chat.call('payLater', { ...APPROVAL, background: true });
    chat.together(() => {
      chat.update('approve', { id });
      chat.signal('stop');
    });
    chat.wait();
    chat.finish('tool', { type: 'result', content: 'Paid' });
    expect(chat.turns.at(-1)).toMatchObject({ id, origin: 'tool', message: 'Paid' });
    expect(chat.status.waiting).toMatchObject([{ id: earlier }]);
  });
});

test('a call waits six hours for a worker with few tries, and across rollovers', () => {
  const { chat } = withCall('plain', { type: 'missing' }, { a: { limits: { missingToolGraceMs: 6 * 3600_000 } } });
  const [start, runs] = [chat.now, new Set()];
  let tries = 1;
  for (; !chat.running('ask'); tries++) {
    chat.deliver({ type: 'grown' });
    runs.add(chat.state.run.runId);
    chat.wait();
    chat.finish('tool', { type: 'missing' });
  }
  expect([chat.now - start, runs.size]).toEqual([6 * 3600_000, tries - 1]);
  expect(tries).toBeLessThan(150);
  expect(chat.transcript.at(-1).content[0].content).toContain('has been removed');
});

test('an approval outlasts a rollover', () => {
  const { chat, id } = withCall('pay', APPROVAL);
  chat.deliver({ type: 'grown' });
  expect(chat.state.run.runId).not.toBe('run');
  chat.update('approve', { id });
  expect(chat.running('tool').input).toMatchObject({ key: id, call: { approved: {} } });
});

test.each([
  [undefined, 'invalid_input', []],
  [true, 'done', [{ verdict: 'expired' }]],
])('`advance` with hasTestClock %s ends as %s', (hasTestClock, answer, decisions) => {
  const { chat } = withCall('pay', APPROVAL, { a: { hasTestClock } });
  chat.update('advance', 60_000);
  expect([chat.answers.advance, chat.status.decisions]).toMatchObject([answer, decisions]);
});

describe('an update that its sender withdraws', () => {
  test('is refused if it comes later, even behind many other withdrawals', () => {
    const { chat, id } = withCall('pay', APPROVAL);
    chat.signal('withdraw', { id: 'late' });
    for (let tries = 0; tries < 200; tries++) chat.signal('withdraw', { id: `other ${tries}` });
    chat.update('approve', { id }, 'late/2');
    expect([chat.answers['late/2'], chat.status.approvals.length]).toEqual(['timeout', 1]);
  });

  test('gives way to a denial if it is still being checked', () => {
    const { chat, id } = withCall('pay', APPROVAL);
    chat.update('approveEdited', { id, input: { amount: 5 } }, 'edit/1');
    chat.update('deny', { id });
    chat.signal('withdraw', { id: 'edit' });
    expect(chat.answers).toMatchObject({ 'edit/1': 'timeout', deny: { verdict: 'denied' } });
    expect(chat.running('checkAnswer')).toBeUndefined();
  });

  test('leaves the agent as it was, if that is still being loaded', () => {
    const chat = Object.assign(new Stage(), { loadsAgents: false });
    chat.update('upgrade', { agent: 'b' }, 'upgrade/1');
    const loading = chat.running('pin');
    chat.signal('withdraw', { id: 'upgrade' });
    chat.pin(loading);
    expect([chat.answers['upgrade/1'], chat.status.agent]).toEqual(['timeout', 'a']);
  });
});

test('an outcome that Claude has not answered outlasts a later declined message', () => {
  const { chat, id } = withCall('order', IN_BACKGROUND);
  chat.reply();
  chat.update('reject', { id, message: 'Sold out' });
  chat.finish('ask', DECLINED);
  chat.send('two');
  chat.finish('ask', DECLINED);
  expect(JSON.stringify(chat.transcript.at(-1))).toContain('Sold out');
});

test("a sub-agent's approval holds up its turn, even if it asks for the background", () => {
  const { chat } = withCall('helper', { ...APPROVAL, background: true });
  expect([chat.running('ask'), chat.status.approvals[0].background]).toEqual([undefined, undefined]);
});

test("a rollover waits for a local tool's result to be collected", () => {
  const chat = new Stage();
  chat.send('one');
  chat.reply([{ type: 'tool_use', id: 'call', name: 'local', input: {} }], { stopReason: 'tool_use' });
  chat.deliver({ type: 'grown' });
  chat.finish('tool', { type: 'not_local', collect: 'kept' });
  expect([chat.state.run.runId, chat.running('tool').input.collect]).toEqual(['run', 'kept']);
  chat.finish('tool', { type: 'result', content: 'Long' });
  expect(chat.state.run.runId).not.toBe('run');
});

test('what lost attempts did reaches the next worker, and Claude if none comes', () => {
  const earlier = { begun: true, mayHaveRun: true };
  const { chat } = withCall('plain', { type: 'missing', earlier });
  chat.wait(60_000);
  expect(chat.running('tool').input.call.earlier).toEqual(earlier);
  chat.finish('tool', { type: 'missing' });
  expect(chat.transcript.at(-1).content[0].content).toMatch(/removed.*may have taken effect/);
});

test('a turn that ends as the run rolls over is reported by the next run alone', () => {
  const chat = new Stage({ a: { hooks: ['onTurnEnd'] } });
  chat.send('one');
  chat.reply([{ type: 'tool_use', id: 'call', name: 'plain', input: {} }], { stopReason: 'tool_use' });
  chat.deliver({ type: 'grown' });
  chat.signal('stop');
  expect(chat.state.run.runId).not.toBe('run');
  expect(chat.started.filter((name) => name === 'claudeAgent.turnEnded')).toHaveLength(1);
});

test.each(['deny', 'stop'])('a wait in the background lasts until the %s, not until its notice', (how) => {
  const { chat, id } = withCall('payLater', { type: 'needs_approval', background: true });
  const waits = () => chat.turns[0].steps[0].calls[0].waits;
  const from = new Date(chat.now).toISOString();
  chat.reply();
  expect(waits()).toEqual([{ for: 'approval', from, background: true }]);
  chat.wait(5000);
  if (how === 'deny') chat.update('deny', { id });
  else chat.signal('stop', { messageId: id });
  expect(waits()[0].until).toBe(new Date(chat.now).toISOString());
});
