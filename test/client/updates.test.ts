import { defineAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { eventually, setUp, tool, untilStatus } from '../support';
import { grpcError, loseNextAnswer, takeTask, watchRequests } from './support';

/** A run whose one call waits for approval. */
async function waitingRefund() {
  const refund = jest.fn(() => 'Paid');
  const staged = await setUp({
    tools: [tool('refund', refund, { approval: true })],
    script: [reply.call('refund', { amount: 5000 }), 'Done'],
  });
  const turn = await staged.agents.start('test', { id: staged.id, message: 'Go' });
  const { approvals } = await untilStatus(staged.chat, 'needs_approval');
  return { ...staged, refund, turn, approvalId: approvals[0].id };
}

test('a decision with an unknown option is refused, from any client, and the call goes on waiting', async () => {
  const { chat, client, refund, approvalId } = await waitingRefund();
  const edited: any = { by: 'ops', inputs: { amount: 3000 } };
  const refusal = { message: expect.stringContaining('no option "inputs"') };
  await expect(chat.approve(approvalId, edited)).rejects.toMatchObject({
    code: 'invalid_input',
    message: 'approve: the option "inputs" is unknown. Check its spelling.',
  });
  const raw = client.workflow.getHandle(chat.id).executeUpdate('approve', { args: [{ id: approvalId, ...edited }] });
  await expect(raw).rejects.toMatchObject({ cause: { type: 'invalid_input', ...refusal } });
  expect(await chat.state()).toMatchObject({ status: 'needs_approval', decisions: [] });
  expect(refund).not.toHaveBeenCalled();
});

test('a decision that a worker drops is sent again', async () => {
  const { agent, chat, client, taskQueue, worker, startWorker, refund, turn, approvalId } = await waitingRefund();
  await worker.stop();
  const deciding = chat.approve(approvalId).catch((error) => error);

  // We play the worker that completes the task without answering the update in it.
  const { taskToken, messages } = await takeTask(client, taskQueue);
  expect(messages).toHaveLength(1);
  await client.workflowService.respondWorkflowTaskCompleted({ namespace: 'default', taskToken });
  await startWorker(agent);

  expect(await deciding).toMatchObject({ id: approvalId, verdict: 'approved' });
  await turn.result();
  expect(refund).toHaveBeenCalledTimes(1);
});

test('a decision that fails for an unknown reason gets three tries', async () => {
  const { chat, client, turn, approvalId } = await waitingRefund();
  const failure = { message: 'An interceptor threw', applicationFailureInfo: { type: 'Error' } };
  const failed = { stage: 3, updateRef: { workflowExecution: {} }, outcome: { failure } };
  const updates = watchRequests(client, 'updateWorkflowExecution');
  for (let times = 0; times < 5; times++) updates.mockResolvedValueOnce(failed);
  await expect(chat.deny(approvalId)).rejects.toMatchObject({
    code: 'request_failed',
    message: expect.stringContaining(failure.message),
    cause: { name: 'WorkflowUpdateFailedError' },
  });
  expect(await chat.deny(approvalId)).toMatchObject({ verdict: 'denied' });
  expect(updates).toHaveBeenCalledTimes(6);
  await turn.result();
});

test('a decision that held is returned, though its answer was lost and the run has since closed', async () => {
  const { chat, client, turn, approvalId } = await waitingRefund();
  loseNextAnswer(client, 'updateWorkflowExecution', () => turn.result());
  const decision = await chat.deny(approvalId, { by: 'ops' });
  expect(decision).toMatchObject({ verdict: 'denied', by: 'ops' });
  expect(await chat.deny(approvalId)).toEqual(decision);
  await expect(chat.approve(approvalId)).rejects.toMatchObject({ code: 'closed' });
});

test('what times out or is aborted with no worker never happens, so a later denial wins', async () => {
  const { agent, chat, client, worker, startWorker, refund, turn, approvalId } = await waitingRefund();
  await worker.stop();
  const updates = watchRequests(client, 'updateWorkflowExecution');
  const withdrawn = { code: 'timeout', message: expect.stringContaining('will not happen') };
  await expect(chat.approve(approvalId, { timeout: '2s' })).rejects.toMatchObject(withdrawn);
  const caller = new AbortController();
  const aborted = chat.approve(approvalId, { signal: caller.signal }).catch((error) => error);
  await eventually(() => updates.mock.calls.length === 2);
  caller.abort('Changed my mind');
  expect(await aborted).toBe('Changed my mind');

  const denying = chat.deny(approvalId);
  await startWorker(agent);
  expect(await denying).toMatchObject({ verdict: 'denied' });
  await turn.result();
  expect(refund).not.toHaveBeenCalled();
});

test('nor does a rewind or an upgrade', async () => {
  const { chat, worker, startWorker } = await setUp({ script: ['Hello'] });
  await (await chat.send('Hi', { messageId: 'a' })).result();
  const { version } = await chat.state();
  await worker.stop();
  const errors = await Promise.all(
    [chat.rewind('a', { timeout: '2s' }), chat.upgrade({ timeout: '2s' })].map((each) => each.catch((error) => error)),
  );
  expect(errors.map(({ message }) => message)).toEqual(Array(2).fill(expect.stringContaining('will not happen')));
  await startWorker(defineAgent({ name: 'test', system: 'New' }));
  expect(await chat.turns()).toMatchObject([{ id: 'a' }]);
  expect(await chat.state()).toMatchObject({ version });
  expect(await chat.upgrade()).toEqual({ changed: true });
});

test('a decision that was taken before its caller gave up is returned, even once the run has closed', async () => {
  const { chat, client, turn, approvalId } = await waitingRefund();
  const caller = new AbortController();
  loseNextAnswer(client, 'updateWorkflowExecution', () => turn.result().then(() => caller.abort()));
  expect(await chat.approve(approvalId, { signal: caller.signal })).toMatchObject({ verdict: 'approved' });
});

test('a caller who cannot withdraw a decision is told that its fate is unknown', async () => {
  const { chat, client, approvalId } = await waitingRefund();
  const caller = new AbortController();
  watchRequests(client, 'signalWorkflowExecution').mockRejectedValue(grpcError(14, 'Connection dropped'));
  loseNextAnswer(client, 'updateWorkflowExecution', () => caller.abort());
  await expect(chat.approve(approvalId, { signal: caller.signal })).rejects.toMatchObject({
    code: 'request_failed',
    message: expect.stringMatching(/no telling.*Connection dropped/),
  });
});

test('an upgrade reports its change though its answer was lost, and `closed` if the run ends under it', async () => {
  const { chat, client, worker, startWorker } = await setUp({ script: ['Hello'] });
  await (await chat.send('Hi')).result();
  await worker.stop();
  const next = await startWorker(defineAgent({ name: 'test', system: 'New' }));
  loseNextAnswer(client, 'updateWorkflowExecution');
  expect(await chat.upgrade()).toEqual({ changed: true });

  await next.stop();
  await startWorker(defineAgent({ name: 'test' }), { enableNonLocalActivities: false });
  const upgrading = chat.upgrade().catch((error) => error);
  const handle = client.workflow.getHandle(chat.id);
  await eventually(async () => (await handle.describe()).raw.pendingActivities.length > 0);
  await handle.terminate();
  expect(await upgrading).toMatchObject({ name: 'AgentError', code: 'closed' });
});

test('an update that meets a rollover is answered by the next run', async () => {
  const { id, client, chat } = await setUp({ script: () => 'Done.', worker: { rollover: { events: 20 } } });
  await (await chat.send('First')).result();
  let isDone = false;
  const updating = async () => {
    while (!isDone)
      await expect(chat.rewind('unknown', { timeout: '20s' })).rejects.toMatchObject({ code: 'not_found' });
  };
  const runs = new Set();
  const talking = async () => {
    while (runs.size < 8) {
      await (await chat.send('Again')).result();
      runs.add((await client.workflow.getHandle(id).describe()).runId);
    }
    isDone = true;
  };
  await Promise.all([updating(), updating(), talking()]);
});
