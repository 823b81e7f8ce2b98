import { randomUUID } from 'node:crypto';
import { defineAgent, defineTool, subAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { collect, eventually, historiesOf, latch, resultsIn, setUp, sleep, tool, untilStatus } from '../support';

function refundTool(approval: any = true, input: any = z.object({ amount: z.number() })) {
  const run = jest.fn((_input) => 'refunded');
  return { run, refund: defineTool({ name: 'refund', description: 'Refunds.', input, approval, run }) };
}

const refunds = (...amounts) => reply.calls(amounts.map((amount) => ({ name: 'refund', input: { amount } })));
const waiting = (chat, count) =>
  eventually(async () => ((state) => state.approvals.length === count && state.approvals)(await chat.state()));

test('each call gets one decision, in any order, with who and why kept', async () => {
  const { run, refund } = refundTool();
  const { chat, claude } = await setUp({ tools: [refund], script: [refunds(1, 2), 'Done'] });
  const turn = await chat.send('Go');
  const [first, second] = (await waiting(chat, 2)).toSorted((a, b) => a.input.amount - b.input.amount);
  expect(second).toMatchObject({ tool: 'refund', input: { amount: 2 }, agent: 'test' });

  const decision = await chat.approve(second.id, { by: 'finance' });
  expect(await chat.approve(second.id, { by: 'someone else' })).toEqual(decision);
  await expect(chat.deny(second.id)).rejects.toMatchObject({ code: 'already_decided' });
  await expect(chat.approve('made up')).rejects.toMatchObject({ code: 'unknown_approval' });
  await expect(chat.approve(first.id, { by: 7 as never })).rejects.toMatchObject({ code: 'invalid_input' });
  await eventually(() => run.mock.calls.length === 1);
  await chat.deny(first.id, { by: 'support', reason: 'Out of warranty' });

  await turn.result();
  expect(run.mock.calls.map(([input]) => input)).toEqual([{ amount: 2 }]);
  expect(resultsIn(claude.requests[1])).toMatchObject([
    { is_error: true, content: expect.stringContaining('Out of warranty') },
    { content: 'refunded' },
  ]);
  expect((await chat.state()).decisions).toMatchObject([
    { id: second.id, verdict: 'approved', by: 'finance' },
    { id: first.id, verdict: 'denied', by: 'support', reason: 'Out of warranty' },
  ]);
});

test('of two opposite decisions at once, one wins', async () => {
  const { run, refund } = refundTool();
  const { chat } = await setUp({ tools: [refund], script: [refunds(1), 'Done'] });
  const turn = await chat.send('Go');
  const [{ id }] = await waiting(chat, 1);
  const [approved, denied] = await Promise.allSettled([chat.approve(id), chat.deny(id)]);
  await turn.result();
  expect(new Set([approved.status, denied.status]).size).toBe(2);
  expect(run).toHaveBeenCalledTimes(approved.status === 'fulfilled' ? 1 : 0);
});

test('invalid input is refused before anyone is asked, and what runs is what was shown', async () => {
  const { run, refund } = refundTool(true, z.object({ amount: z.number(), reference: z.string().default(randomUUID) }));
  const { chat } = await setUp({ tools: [refund], script: [refunds('a lot', 5), 'Done'] });
  const turn = await chat.send('Go');
  const [approval] = await waiting(chat, 1);
  await chat.approve(approval.id);
  expect((await collect(turn.events())).filter(({ type }) => type === 'approval')).toHaveLength(1);
  expect(approval.input).toEqual({ amount: 5, reference: expect.any(String) });
  expect(run.mock.calls.map(([input]) => input)).toEqual([approval.input]);
});

test('only a rule that says false waives approval', async () => {
  const verdicts = [() => false, () => true, () => undefined, () => Promise.reject(new Error('Rule broke'))];
  const { run, refund } = refundTool({ when: ({ amount }) => verdicts[amount]() });
  const { chat } = await setUp({ tools: [refund], script: [refunds(0, 1, 2, 3)] });
  await chat.send('Go');
  expect((await waiting(chat, 3)).map(({ input }) => input.amount).toSorted((a, b) => a - b)).toEqual([1, 2, 3]);
  await eventually(() => run.mock.calls.length > 0);
  expect(run.mock.calls.map(([input]) => input)).toEqual([{ amount: 0 }]);
});

describe('a rule is asked once for a call', () => {
  /** The first attempt pays, after which the rule would want an approval. */
  function overLimitOncePaid(afterPaying, options = {}) {
    let paid = 0;
    const when = jest.fn(() => paid > 0);
    const run = () => (paid++ === 0 ? afterPaying() : 'paid');
    return { when, pay: tool('pay', run, { approval: { when }, retry: { initialInterval: 10 }, ...options }) };
  }
  const script = [reply.call('pay', {}), 'Done'];
  const settled = (chat) => eventually(async () => /idle|needs_approval/.exec((await chat.state()).status)?.[0]);

  test.each([{}, { local: true }])('when the tool throws: %j', async (options) => {
    const { when, pay } = overLimitOncePaid(() => Promise.reject(new Error('Reset')), options);
    const { chat, claude } = await setUp({ tools: [pay], script });
    await chat.send('Go');
    expect(await settled(chat)).toBe('idle');
    expect([when.mock.calls.length, resultsIn(claude.requests[1])[0].content]).toEqual([1, 'paid']);
  });

  test('when the worker is lost, because Temporal has its answer before the tool runs', async () => {
    const described = latch();
    const { pay } = overLimitOncePaid(
      () => described.open(client.workflow.getHandle(id).describe()) ?? described.opened,
    );
    const { chat, client, id } = await setUp({ tools: [pay], script });
    await chat.send('Go');
    const [details] = (await described.opened).raw.pendingActivities[0].heartbeatDetails.payloads;
    expect(JSON.parse(Buffer.from(details.data).toString())).toMatchObject({ begun: true });
  });

  test('and one that is deployed between two attempts ends the call, which may have run', async () => {
    const running = latch();
    const run = jest.fn(() => (running.open(), new Promise(() => {})));
    const { chat, claude, worker, startWorker } = await setUp({ tools: [tool('pay', run)], script });
    await chat.send('Go');
    await running.opened;
    await worker.stop();
    await startWorker(defineAgent({ name: 'test', tools: [tool('pay', run, { approval: true })] }));
    expect(await settled(chat)).toBe('idle');
    expect(resultsIn(claude.requests[1])[0].content).toMatch(/need approval.*may have taken effect/s);
    expect(run).toHaveBeenCalledTimes(1);
  });
});

test('waiting holds no slot, so other calls and conversations go on, and messages queue', async () => {
  const { refund } = refundTool();
  const look = jest.fn(() => 'seen');
  const script = ({ messages }) =>
    messages.at(-1).content === 'Refund'
      ? reply.calls([
          { name: 'refund', input: { amount: 1 } },
          { name: 'look', input: {} },
        ])
      : 'Done';
  const { chat, agents } = await setUp({
    tools: [refund, tool('look', look)],
    script,
    limits: { maxParallelCalls: 1 },
    worker: { maxConcurrentActivityTaskExecutions: 1 },
  });
  await chat.send('Refund');
  const [{ id }] = await waiting(chat, 1);
  const queued = await chat.send('Meanwhile');
  await eventually(() => look.mock.calls.length === 1);
  expect((await agents.run('test', { message: 'Other' })).text).toBe('Done');
  expect(await chat.state()).toMatchObject({ status: 'needs_approval', queued: 1 });
  await chat.approve(id);
  expect((await queued.result()).text).toBe('Done');
});

test('expiry denies, even if the approval was sent while no worker ran', async () => {
  const { run, refund } = refundTool({ timeout: '4s' });
  const { chat, claude, worker, startWorker, agent } = await setUp({ tools: [refund], script: [refunds(1), 'Done'] });
  const turn = await chat.send('Go');
  let approval;
  for await (const event of turn.events()) if (event.type === 'approval' && (approval = event)) break;
  await worker.stop();
  await sleep(Date.parse(approval.expiresAt) - Date.now());
  const late = chat.approve(approval.id).catch((error) => error);
  await startWorker(agent);
  expect(await late).toMatchObject({ code: 'already_decided', message: 'That approval has expired.' });
  await turn.result();
  expect(run).not.toHaveBeenCalled();
  expect(resultsIn(claude.requests[1])[0].content).toContain('nobody gave it in time');
});

test('onApprovalRequest is retried until it gets through', async () => {
  const onApprovalRequest = jest.fn().mockRejectedValueOnce(new Error('Chat is down'));
  const { agents, id } = await setUp({ tools: [refundTool().refund], script: [refunds(1), 'Done'], onApprovalRequest });
  const turn = await agents.start('test', { id, message: 'Go', context: { customer: 'c' } });
  await eventually(() => onApprovalRequest.mock.calls.length === 2);
  const [request] = onApprovalRequest.mock.calls[1];
  expect(request).toMatchObject({
    conversationId: id,
    tool: 'refund',
    input: { amount: 1 },
    context: { customer: 'c' },
  });
  await agents.get(request.conversationId).approve(request.id);
  expect((await turn.result()).text).toBe('Done');
});

test('twelve idle readers add no history, and do not keep an approval out', async () => {
  const { chat, client } = await setUp({ tools: [refundTool().refund], script: [refunds(1), 'Done'] });
  const turn = await chat.send('Go');
  const [{ id }] = (await untilStatus(chat, 'needs_approval')).approvals;
  let attached = 0;
  const readers = Array.from({ length: 12 }, async () => {
    const types = [];
    for await (const { type } of turn.events()) attached += Number(types.push(type) === 3);
    return types;
  });
  await eventually(() => attached === 12);
  await chat.approve(id);
  for (const types of await Promise.all(readers))
    expect(types).toEqual(['step', 'call', 'approval', 'decision', 'result', 'step', 'text']);
  const { events } = await client.workflow.getHandle(chat.id).fetchHistory();
  expect(
    events.filter(
      (event) => event.workflowExecutionSignaledEventAttributes ?? event.workflowExecutionUpdateAcceptedEventAttributes,
    ),
  ).toHaveLength(2);
});

describe('an edited input', () => {
  test('is validated again, runs in place of the first, is kept in the decision and is told to Claude', async () => {
    const { run, refund } = refundTool(
      true,
      z.object({ amount: z.number().max(100), currency: z.string().default('EUR') }),
    );
    const { chat, claude, client } = await setUp({ tools: [refund], script: [refunds(90), 'Done'] });
    const turn = await chat.send('Go');
    const [{ id }] = await waiting(chat, 1);
    for (const input of [{ amount: 101 }, {}, null, 'less'])
      await expect(chat.approve(id, { input })).rejects.toMatchObject({ code: 'invalid_input' });
    await expect(chat.deny(id, { input: { amount: 1 } } as never)).rejects.toMatchObject({ code: 'invalid_input' });
    const plain = client.workflow.getHandle(chat.id).executeUpdate('approve', { args: [{ id, input: { amount: 1 } }] });
    await expect(plain).rejects.toMatchObject({ cause: { message: expect.stringContaining('approveEdited') } });

    const decision = await chat.approve(id, { by: 'finance', input: { amount: 40 } });
    expect(decision).toMatchObject({ verdict: 'approved', by: 'finance', input: { amount: 40 } });
    expect(await chat.approve(id, { input: { amount: 40 } })).toEqual(decision);
    for (const other of [{}, { input: { amount: 41 } }])
      await expect(chat.approve(id, other)).rejects.toMatchObject({ code: 'already_decided' });

    expect(await collect(turn.events())).toContainEqual({ type: 'decision', step: 1, ...decision });
    expect((await chat.state()).decisions).toEqual([decision]);
    expect(run.mock.calls.map(([input]) => input)).toEqual([{ amount: 40, currency: 'EUR' }]);
    expect(resultsIn(claude.requests[1])[0].content).toMatch(/^\[A person changed.*{"amount":40}\]\n\nrefunded$/);
  });

  test('is not overtaken by a plain approval while it is checked', async () => {
    const [checking, checked] = [latch(), latch()];
    const isAllowed = async (amount) => amount !== 40 || (checking.open(), checked.opened);
    const { run, refund } = refundTool(true, z.object({ amount: z.number().refine(isAllowed) }));
    const { chat, client } = await setUp({ tools: [refund], script: [refunds(90), 'Done'] });
    const turn = await chat.send('Go');
    const [{ id }] = await waiting(chat, 1);
    const edited = chat.approve(id, { input: { amount: 40 } });
    await checking.opened;
    const plain = await client.workflow
      .getHandle(chat.id)
      .startUpdate('approve', { args: [{ id }], waitForStage: 'ACCEPTED' });
    checked.open(true);
    await expect(plain.result()).rejects.toMatchObject({ cause: { type: 'already_decided' } });
    await Promise.all([edited, turn.result()]);
    expect(run.mock.calls.map(([input]) => input)).toEqual([{ amount: 40 }]);
  });

  test('is refused where the schema would change its numbers a second time', async () => {
    const { run, refund } = refundTool(true, z.object({ amount: z.number().transform((dollars) => dollars * 100) }));
    const { chat } = await setUp({ tools: [refund], script: [refunds(5)] });
    await chat.send('Go');
    const [{ id, input }] = await waiting(chat, 1);
    expect(input).toEqual({ amount: 500 });
    await expect(chat.approve(id, { input: { amount: 400 } })).rejects.toThrow('turns 400 into 40000');
    expect(run).not.toHaveBeenCalled();
  });

  test('runs as the approver saw it, and is refused where it changes a value that the schema transforms', async () => {
    const input = z.object({
      file: z.string().transform((file) => `acme/${file}`),
      copy: z.array(z.string()).transform((to) => [...to, 'audit']),
      lines: z.array(z.object({ cents: z.number().transform((dollars) => dollars * 100), note: z.string() })),
      urgent: z.boolean().default(false),
    });
    const { run, refund } = refundTool(true, input);
    const asked = { file: 'a.txt', copy: ['ann'], lines: [{ cents: 5, note: 'Old' }] };
    const { chat } = await setUp({ tools: [refund], script: [reply.call('refund', asked), 'Done'] });
    const turn = await chat.send('Go');
    const [{ id, input: shown }] = await waiting(chat, 1);
    for (const change of [{ file: 'b.txt' }, { file: 'acme/b.txt' }, { file: 'a.txt' }, { copy: ['bob'] }])
      await expect(chat.approve(id, { input: { ...shown, ...change } })).rejects.toThrow('The edit is ambiguous');
    const edit = { file: 'acme/a.txt', copy: ['ann', 'audit'], lines: [{ cents: 500, note: 'New' }] };
    await chat.approve(id, { input: edit });
    await turn.result();
    expect(run.mock.calls.map(([given]) => given)).toEqual([{ ...edit, urgent: false }]);
  });

  test('is refused where a value that the schema derives would no longer match', async () => {
    const input = z.object({ amount: z.number() }).transform(({ amount }) => ({ amount, fee: amount / 10 }));
    const { chat } = await setUp({ tools: [refundTool(true, input).refund], script: [refunds(50)] });
    await chat.send('Go');
    const [{ id }] = await waiting(chat, 1);
    await expect(chat.approve(id, { input: { amount: 40, fee: 5 } })).rejects.toThrow('turns 5 into 4');
  });

  test('is transformed once where the approval showed Claude’s own input', async () => {
    const day = z.string().transform((text) => new Date(text));
    const input = z.object({ file: z.string().transform((file) => `acme/${file}`), day: day.optional() });
    const { run, refund } = refundTool(true, input);
    const script = [reply.call('refund', { file: 'a.txt', day: '2030-01-01' }), 'Done'];
    const { chat } = await setUp({ tools: [refund], script });
    const turn = await chat.send('Go');
    const [{ id }] = await waiting(chat, 1);
    await expect(chat.approve(id, { input: { file: 'a.txt' } })).rejects.toThrow('The edit is ambiguous');
    await chat.approve(id, { input: { file: 'b.txt', day: '2030-01-02' } });
    await turn.result();
    expect(run.mock.calls.map(([given]) => given)).toEqual([{ file: 'acme/b.txt', day: new Date('2030-01-02') }]);
  });

  test('is refused where the schema would drop a field in silence, but not where it renames one', async () => {
    const input = z.object({ amount: z.number(), to: z.string().default('card') });
    const { run, refund } = refundTool(
      true,
      input.transform(({ amount, to }) => ({ amount, payee: to })),
    );
    const { chat } = await setUp({ tools: [refund], script: [refunds(5), 'Done'] });
    const turn = await chat.send('Go');
    const [{ id }] = await waiting(chat, 1);
    await expect(chat.approve(id, { input: { amount: 4, too: 'bank' } })).rejects.toThrow('has no field "too"');
    await chat.approve(id, { input: { amount: 4, to: 'bank' } });
    await turn.result();
    expect(run.mock.calls.map(([given]) => given)).toEqual([{ amount: 4, payee: 'bank' }]);
  });

  test('large ones push older decisions out, so that the state stays small', async () => {
    const { refund } = refundTool(true, z.object({ amount: z.number(), note: z.string().optional() }));
    const { chat } = await setUp({ tools: [refund], script: [refunds(1, 2, 3), 'Done'] });
    await chat.send('Go');
    const ids = (await waiting(chat, 3)).map(({ id }) => id);
    for (const id of ids) await chat.approve(id, { input: { amount: 1, note: 'x'.repeat(200_000) } });
    expect((await chat.state()).decisions.map(({ id }) => id)).toEqual(ids.slice(1));
  });

  // Version 0.1.0 ignores an `input` in `approve`, and in a verdict that says "approved". Its activity runs `call.input`
  // unless `call.approved` has an input.
  test('reaches a sub-agent’s call, and is recorded in no form from which 0.1.0 would run the first input', async () => {
    const { run, refund } = refundTool();
    const clerk = defineAgent({ name: 'clerk', tools: [refund] });
    const { chat, client } = await setUp({
      tools: [subAgent(clerk, { description: 'Refunds.' })],
      script: [reply.call('clerk', { task: 'Refund' }), refunds(90), 'Refunded', 'Done'],
    });
    const turn = await chat.send('Go');
    const [{ id }] = await waiting(chat, 1);
    await expect(chat.approve(id, { input: { amount: 'less' } })).rejects.toMatchObject({ code: 'invalid_input' });
    await chat.approve(id, { input: { amount: 40 } });
    await turn.result();
    expect(run.mock.calls.map(([input]) => input)).toEqual([{ amount: 40 }]);

    const recorded = async (workflowId, kind) =>
      (await historiesOf(client, workflowId))[0].events.flatMap((event) => event[`${kind}EventAttributes`] ?? []);
    const payloadOf = ({ input }) => JSON.parse(Buffer.from(input.payloads[0].data).toString());
    const updates = await recorded(chat.id, 'workflowExecutionUpdateAccepted');
    expect(updates.map(({ acceptedRequest }) => acceptedRequest.input.name)).toEqual([
      'approveEdited',
      'approveEdited',
    ]);
    const [{ workflowId }] = await recorded(chat.id, 'startChildWorkflowExecutionInitiated');
    expect((await recorded(workflowId, 'workflowExecutionSignaled')).map(payloadOf)).toMatchObject([
      { verdict: 'edited' },
    ]);
    const calls = (await recorded(workflowId, 'activityTaskScheduled')).flatMap((each) => payloadOf(each).call ?? []);
    expect(calls.at(-1)).toEqual({ id: expect.any(String), input: { amount: 40 }, approved: {} });
  });
});
