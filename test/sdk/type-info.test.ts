import { createWorkflowWorker } from '../../dist/worker/workflow-worker';
import { RELOADING } from '../../dist/protocol/sdk/late-query';
import { answer, connect, serve, setUp } from '../support';

test('an error in a query’s argument check fails the activation, and one in its handler fails only the query', async () => {
  const { chat, client, id, taskQueue, worker } = await setUp({ script: ['Hello'] });
  await answer(chat, 'Hi');
  await worker.stop();

  const reader: any = await createWorkflowWorker({ connection: await connect(), taskQueue, debugMode: true });
  const failures = [];
  const create = reader.workflowCreator.createWorkflow.bind(reader.workflowCreator);
  reader.workflowCreator.createWorkflow = async (options) => {
    const workflow = await create(options);
    const activate = workflow.activate.bind(workflow);
    workflow.activate = async (activation) => {
      const completion = await activate(activation).catch((error) => ({ thrown: error }));
      if (!completion.successful) failures.push((completion.thrown ?? completion.failed.failure).message);
      if (completion.thrown) throw completion.thrown;
      return completion;
    };
    return workflow;
  };
  serve(reader);

  const handle = client.workflow.getHandle(id);
  const { runId, historyLength } = await handle.describe();
  await expect(handle.query('read', { view: null }, { runId, historyLength })).rejects.toThrow('null');
  expect(failures).toEqual([]);
  await expect(handle.query('state', null, { runId, historyLength: 1 })).rejects.toThrow(RELOADING);
  expect(failures).toEqual([RELOADING]);
  expect(await handle.query('state', null, { runId, historyLength })).toMatchObject({ status: 'idle' });
});
