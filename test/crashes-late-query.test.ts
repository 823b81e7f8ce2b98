import { NativeConnection, Worker } from '@temporalio/worker';
import { defineAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { agentPlugin } from 'durable-claude/worker';
import { createWorkflowWorker } from '../dist/worker/agent-worker';
import { quietRuntime } from '../dist/worker/quiet-runtime';
import { workflowCode } from '../dist/worker/workflow-bundle';
import { RELOADING } from '../dist/workflows/protocol';
import { address, afterTest, eventually, historiesOf, latch, newId, sleep, stage, tool } from './support';

/** A query and its workflow's task race to the new worker, and each wins about half of the time. */
const CONVERSATIONS = 5;

function serve(worker) {
  const running = worker.run();
  const stop = () => (worker.getState() === 'RUNNING' && worker.shutdown(), running);
  afterTest(stop);
  return stop;
}

/** Conversations that a new worker first meets through a query, sent before their tool's result was recorded. */
async function queryLate({ rollover, update }: any) {
  const { agents, client, claude, taskQueue } = await stage({
    script: ({ messages }) => (messages.length < 5 ? reply.call('fetch', {}) : 'Done'),
  });
  quietRuntime('ERROR');
  const connection = await NativeConnection.connect({ address });
  afterTest(() => connection.close());
  const finish = latch();
  let started = 0;
  const agent = defineAgent({ name: 'test', tools: [tool('fetch', () => (started++, finish.opened))] });
  const plugin = agentPlugin({ agents: [agent], anthropic: claude.client(), rollover });
  serve(await Worker.create({ connection, taskQueue, plugins: [plugin] }));
  const stopFirst = serve(await createWorkflowWorker({ connection, taskQueue, debugMode: true }));
  const ids = Array.from({ length: CONVERSATIONS }, newId);
  const turns = await Promise.all(ids.map((id) => agents.start('test', { id, message: 'Go' })));
  await eventually(() => started === CONVERSATIONS);
  await stopFirst();

  const handles = ids.map((id) => client.workflow.getHandle(id));
  const queries = handles.map((handle) => handle.query('state').catch(() => undefined));
  // Nothing shows when they have reached the queue.
  await sleep(2000);
  finish.open('x'.repeat(50_000));
  for (const handle of handles) await eventually(async () => (await handle.describe()).historySize > 50_000);
  const updates = update ? handles.map((handle) => handle.executeUpdate('upgrade')) : [];
  if (update) await sleep(500);
  const worker = await createWorkflowWorker({ connection, taskQueue, debugMode: true });
  const leftOver = watchFailedTasks(worker);
  serve(worker);
  await Promise.all([...queries, ...updates]);

  for (const turn of turns) expect(await turn.result()).toMatchObject({ text: 'Done' });
  const histories = [];
  for (const id of ids) {
    for (const history of await historiesOf(client, id)) {
      await Worker.runReplayHistory({ ...(await workflowCode({})), debugMode: true }, history, id);
      histories.push(history);
    }
  }
  return { histories, leftOver };
}

/**
 * For each failed task, the commands that its workflow still issues at the next entry into the sandbox, which all
 * workflows share. Two rare accidents are made certain: a signal comes with that task, and the next entry is at once.
 */
function watchFailedTasks({ workflowCreator }: any) {
  const leftOver = [];
  const create = workflowCreator.createWorkflow.bind(workflowCreator);
  workflowCreator.createWorkflow = async (options) => {
    const workflow = await create(options);
    const activate = workflow.activate.bind(workflow);
    let queried = false;
    workflow.activate = async (activation) => {
      const { jobs } = activation;
      queried ||= jobs.some((job) => job.queryWorkflow);
      if (queried && jobs.some((job) => job.doUpdate)) jobs.unshift({ signalWorkflow: { signalName: 'stop' } });
      const completion = await activate(activation);
      if (completion.failed) {
        const { activator, workflowModule } = workflow;
        activator.commands.length = 0;
        activator.blockedConditions.clear();
        workflowModule.tryUnblockConditions();
        leftOver.push(activator.commands.flatMap(Object.keys).join());
      }
      return completion;
    };
    return workflow;
  };
  return leftOver;
}

test('a late query to a new worker, and a rollover, leave a history that replays', async () => {
  const { histories } = await queryLate({ rollover: { bytes: 30_000 } });
  expect(histories.length).toBeGreaterThan(CONVERSATIONS);
});

test('with an update, the task is failed once, and leaves no work to run inside another conversation', async () => {
  const { histories, leftOver } = await eventually(async () => {
    const seen = await queryLate({ update: true });
    return seen.leftOver.length > 0 && seen;
  });
  expect(JSON.stringify(histories).includes(RELOADING)).toBe(true);
  expect(new Set(leftOver)).toEqual(new Set(['']));
});
