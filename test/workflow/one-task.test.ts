import { BaseVMWorkflow } from '@temporalio/worker/lib/workflow/vm-shared';
import { reply } from 'durable-claude/testing';
import { afterTest, eventually, latch, setUp, tool } from '../support';

test('a result that shares a workflow task with a stop is kept', async () => {
  const [running, paid, holding, held] = [latch(), latch(), latch(), latch()];
  const { chat, client, id } = await setUp({
    tools: [tool('pay', () => (running.open(), paid.opened))],
    script: [reply.call('pay', {})],
  });
  // While the task of one signal is held, whatever comes waits for the next.
  const prototype: any = BaseVMWorkflow.prototype;
  const { activate } = prototype;
  afterTest(() => void (prototype.activate = activate));
  prototype.activate = async function (activation) {
    if (activation.jobs.some((job) => job.signalWorkflow?.signalName === 'resume')) await (holding.open(), held.opened);
    return activate.call(this, activation);
  };

  const turn = await chat.send('Pay');
  await running.opened;
  await chat.resume();
  await holding.opened;
  paid.open('Paid');
  await eventually(async () => (await client.workflow.getHandle(id).describe()).raw.pendingActivities.length === 0);
  await turn.stop();
  held.open();

  await expect(turn.result()).rejects.toMatchObject({ code: 'stopped' });
  expect((await chat.turns())[0].steps[0].calls).toMatchObject([{ result: 'Paid', isError: false }]);
});
