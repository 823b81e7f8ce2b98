import { reply } from 'durable-claude/testing';
import { byStep, crashStage, follow, serverForStalls } from '../fixtures/crashes/stage';
import { eventually, resultsIn, untilStatus } from '../support';

test('a worker killed during one of three parallel calls costs that call, which keeps its idempotency key', async () => {
  const { agents, id, claude, spawnWorker, asked, ledger, untilRunning, release } = await crashStage({
    script: byStep(
      reply.calls([
        { name: 'work', input: { name: 'quick' } },
        { name: 'work', input: { name: 'slow', hold: true } },
        { name: 'work', input: { name: 'brisk' } },
      ]),
      'Done',
    ),
  });
  const doomed = await spawnWorker();
  const turn = await agents.start('test', { id, message: 'Go' });
  const reader = follow(turn);
  await untilRunning('slow');
  await eventually(() => reader.events.filter(({ type }) => type === 'result').length === 2);
  await doomed.kill();
  const before = ledger();
  release();
  const heir = await spawnWorker();

  expect(await turn.result()).toMatchObject({ text: 'Done', steps: 2 });
  expect(before.map(({ name }): string => name).sort()).toEqual(['brisk', 'quick', 'slow']);
  expect(ledger()).toEqual([...before, { ...before.find(({ name }) => name === 'slow'), pid: heir.pid }]);
  expect(asked()).toEqual([1, 2]);
  expect(resultsIn(claude.requests[1]).map(({ content }) => content)).toEqual([
    'quick done',
    'slow done',
    'brisk done',
  ]);
  expect(claude.rejections).toEqual([]);
});

test('an atMostOnce call whose worker is killed is not run again, and Claude is told that its outcome is unknown', async () => {
  const { agents, id, claude, spawnWorker, asked, ran, untilRunning, release } = await crashStage({
    script: byStep(reply.call('charge', { name: 'card', hold: true }), reply.call('work', { name: 'check' }), 'Done'),
  });
  const doomed = await spawnWorker();
  const turn = await agents.start('test', { id, message: 'Go' });
  await untilRunning('card');
  await doomed.kill();
  release();
  await spawnWorker();

  expect(await turn.result()).toMatchObject({ text: 'Done', steps: 3 });
  expect(ran()).toEqual(['card', 'check']);
  expect(asked()).toEqual([1, 2, 3]);
  expect(resultsIn(claude.requests[1])).toMatchObject([
    { is_error: true, content: expect.stringContaining('Outcome unknown') },
  ]);
});

test('a worker that stalls before a call does not begin it on waking, once Claude was told of an outcome', async () => {
  const server = await serverForStalls();
  const { agents, id, claude, spawnWorker, ran, untilRunning } = await crashStage({
    server: server.address,
    script: byStep(reply.call('charge', { name: 'card' }), 'Done'),
  });
  const stalled = await spawnWorker({ stallBeforeTool: true });
  const turn = await agents.start('test', { id, message: 'Go' });
  await untilRunning('stall');
  await spawnWorker();
  await turn.result();
  expect(resultsIn(claude.requests[1])).toMatchObject([{ content: expect.stringContaining('Outcome unknown') }]);

  stalled.wake();
  await untilRunning('end of the stalled attempt');
  expect(ran()).toEqual(['stall', 'end of the stalled attempt']);
});

test('a tool that loses three attempts with its workers still gets three of its own, and no more', async () => {
  const fates = ['die', 'throw', 'die', 'die', 'throw', 'throw'];
  const { agents, id, claude, spawnWorker, asked, ran } = await crashStage({
    script: byStep(reply.call('unlucky', { fates }), 'Done'),
  });
  await Promise.all([1, 2, 3, 4].map(() => spawnWorker()));

  expect(await agents.run('test', { id, message: 'Go' })).toMatchObject({ text: 'Done', steps: 2 });
  expect(ran()).toEqual(fates);
  expect(asked()).toEqual([1, 2]);
  expect(resultsIn(claude.requests[1])).toMatchObject([
    { is_error: true, content: 'unlucky failed 3 times: Error. It may have taken effect. Check before you repeat it.' },
  ]);
}, 180_000);

test('an approval outlives the worker that asked for it, and a decision made with no worker up gets through', async () => {
  const { chat, spawnWorker, asked, ledger } = await crashStage({
    script: byStep(reply.call('work', { name: 'look up' }), reply.call('refund', { name: 'refund' }), 'Refunded'),
  });
  const doomed = await spawnWorker();
  const turn = await chat.send('Refund me');
  const [approval] = (await untilStatus(chat, 'needs_approval')).approvals;
  await doomed.kill();
  expect(ledger()).toMatchObject([{ name: 'look up' }]);

  const [decision, heir] = await Promise.all([
    chat.approve(approval.id, { by: 'staff', timeout: '80s' }),
    spawnWorker(),
  ]);

  expect(decision).toMatchObject({ id: approval.id, verdict: 'approved', by: 'staff' });
  expect(await turn.result()).toMatchObject({ text: 'Refunded', steps: 3 });
  expect(ledger()).toMatchObject([
    { name: 'look up', pid: doomed.pid },
    { name: 'refund', pid: heir.pid },
  ]);
  expect(asked()).toEqual([1, 2, 3]);
});
