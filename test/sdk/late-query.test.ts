import { Worker } from '@temporalio/worker';
import { defineAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { agentPlugin } from 'durable-claude/worker';
import { startDevServer } from '../../dist/dev-server/dev-server';
import { RELOADING } from '../../dist/protocol/sdk/late-query';
import { createWorkflowWorker } from '../../dist/worker/workflow-worker';
import { workflowCode } from '../../dist/worker/workflow-bundle';
import { afterTest, connect, eventually, historiesOf, latch, newId, serve, sleep, stage, tool } from '../support';

/** A query and its workflow's task race to the new worker, and each wins about half of the time. */
const CONVERSATIONS = 5;

// The shared server gives a task queue one partition, where they do not race.
let server;
beforeAll(async () => void (server = await startDevServer()));
afterAll(() => server.stop());

/**
 * Conversations that a new worker first meets through a query, sent before their tool's result was recorded.
 * Gives nothing if no query won its race, since the fault then had no chance to show.
 */
async function queryLate({ rollover, update }: any) {
  const { agents, client, claude, taskQueue } = await stage({
    server: server.address,
    script: ({ messages }) => (messages.length < 5 ? reply.call('fetch', {}) : 'Done'),
  });
  const connection = await connect(server.address);
  const finish = latch();
  let started = 0;
  const agent = defineAgent({ name: 'test', tools: [tool('fetch', () => (started++, finish.opened))] });
  const plugin = agentPlugin({ agents: [agent], anthropic: claude.client(), rollover });
  serve(await Worker.create({ connection, taskQueue, plugins: [plugin] }));
  const stopFirst = serve(
    await createWorkflowWorker({ connection, taskQueue, debugMode: true, maxCachedWorkflows: 0 }),
  );
  const ids = Array.from({ length: CONVERSATIONS }, newId);
  const turns = await Promise.all(ids.map((id) => agents.start('test', { id, message: 'Go' })));
  await eventually(() => started === CONVERSATIONS);
  await stopFirst();

  const handles = ids.map((id) => client.workflow.getHandle(id));
  const queries = handles.map((handle) => handle.query('state').catch(() => undefined));
  // Nothing shows when they have reached the queue. One that is too slow only loses its race.
  await sleep(500);
  finish.open('x'.repeat(50_000));
  for (const handle of handles) await eventually(async () => (await handle.describe()).historySize > 50_000);
  const updates = update ? handles.map((handle) => handle.executeUpdate('upgrade')) : [];
  if (update) await sleep(500);
  const worker = await createWorkflowWorker({ connection, taskQueue, debugMode: true });
  const leftOver = watchFailedTasks(worker);
  const ranAhead = watchRunAhead(worker);
  serve(worker);
  await Promise.all([...queries, ...updates]);

  for (const turn of turns) expect(await turn.result()).toMatchObject({ text: 'Done' });
  const histories = [];
  for (const id of ids) histories.push(...(await replayAll(client, id)));
  if (ranAhead.size > 0) return { histories, leftOver, ranAhead };
}

/** The runs that this worker took past their tool's result for a query, before any task had brought them that result. */
function watchRunAhead(worker) {
  const [hadTask, ranAhead] = [new Set(), new Set()];
  const isToolResult = (job) => job.resolveActivity?.result.completed?.result.data.length > 50_000;
  aroundActivations(worker, (activate) => {
    let sawResult = false;
    return (activation) => {
      const { runId, jobs, isReplaying } = activation;
      sawResult ||= jobs.some(isToolResult);
      if (!isQuery(activation) && !isReplaying) hadTask.add(runId);
      if (isQuery(activation) && sawResult && !hadTask.has(runId)) ranAhead.add(runId);
      return activate(activation);
    };
  });
  return ranAhead;
}

/**
 * For each failed task, the commands that its workflow still issues at the next entry into the sandbox, which all
 * workflows share. Two rare accidents are made certain: a signal comes with that task, and the next entry is at once.
 */
function watchFailedTasks(worker) {
  const leftOver = [];
  aroundActivations(worker, (activate, workflow) => {
    let queried = false;
    return async (activation) => {
      const { jobs } = activation;
      queried ||= isQuery(activation);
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
  });
  return leftOver;
}

/**
 * A late query reaches one worker while another holds the conversation's task. That task is then either lost, with an
 * update to follow, or completed with an update in it. Gives nothing if the query wins the race to the first worker.
 */
async function queryDuringTask(ask, task: 'lost' | 'completed') {
  const { agents, client, claude, taskQueue } = await stage({
    server: server.address,
    script: [reply.call('fetch', {}), 'Done'],
  });
  const workflowWorker = async (options?) =>
    createWorkflowWorker({ connection: await connect(server.address), taskQueue, debugMode: true, ...options });
  const [started, finish] = [latch(), latch()];
  const agent = defineAgent({ name: 'test', tools: [tool('fetch', () => (started.open(), finish.opened))] });
  const plugins = [agentPlugin({ agents: [agent], anthropic: claude.client() })];
  const serveActivities = async () =>
    serve(await Worker.create({ connection: await connect(server.address), taskQueue, plugins }));
  const stopActivities = await serveActivities();
  const stopFirst = serve(await workflowWorker({ maxCachedWorkflows: 0 }));
  const id = newId();
  const turn = await agents.start('test', { id, message: 'Go' });
  await started.opened;
  await stopFirst();

  const handle = client.workflow.getHandle(id);
  const query = ask({ chat: agents.get(id), handle });
  await sleep(500);
  finish.open('x'.repeat(50_000));
  await eventually(async () => (await handle.describe()).historySize > 50_000);
  await stopActivities();
  const updates = [];
  const sendUpdate = () => (updates.push(handle.startUpdate('upgrade', { waitForStage: 'ACCEPTED' })), sleep(300));
  if (task === 'completed') await sendUpdate();

  // With one slot, it takes either the task or the query, and leaves the other to the next worker.
  const single = await workflowWorker({ maxCachedWorkflows: 0, maxConcurrentWorkflowTaskExecutions: 1 });
  const [taken, fate, queried] = [latch(), latch(), latch()];
  aroundActivations(single, (activate) => async (activation) => {
    if (isQuery(activation)) taken.open('query');
    if (activation.isReplaying) return activate(activation);
    taken.open('task');
    if ((await fate.opened) === 'completed') return activate(activation);
    return { runId: activation.runId, failed: { failure: { message: 'Lost' } } };
  });
  const stopSingle = serve(single);
  afterTest(() => fate.open('completed'));
  if ((await taken.opened) === 'query') {
    fate.open('completed');
    // The query was not late, so this try shows nothing. This worker has no stack traces, and may have failed it.
    await Promise.allSettled([query, ...updates]);
    return;
  }

  // With a workflow thread, because an error that crosses from it must not end the worker.
  const second = await workflowWorker({ debugMode: false });
  aroundActivations(second, (activate) => (activation) => {
    if (isQuery(activation)) queried.open();
    return activate(activation);
  });
  serve(second);
  await queried.opened;
  if (task === 'lost') await sendUpdate();
  const stopped = stopSingle();
  fate.open(task);
  await Promise.all([query, stopped, ...updates]);
  return { chat: agents.get(id), turn, serveActivities, replay: () => replayAll(client, id) };
}

const isQuery = ({ jobs }) => jobs.some((job) => job.queryWorkflow);

async function replayAll(client, id) {
  const histories = await historiesOf(client, id);
  for (const history of histories)
    await Worker.runReplayHistory({ ...(await workflowCode({})), debugMode: true }, history, id);
  return histories;
}

function aroundActivations({ workflowCreator }: any, wrap) {
  const create = workflowCreator.createWorkflow.bind(workflowCreator);
  workflowCreator.createWorkflow = async (options) => {
    const workflow = await create(options);
    workflow.activate = wrap(workflow.activate.bind(workflow), workflow);
    return workflow;
  };
}

test.each([
  ['the client', 'completed', ({ chat }) => chat.state()],
  ['the client', 'lost', ({ chat }) => chat.state()],
  ['any Temporal client', 'lost', ({ handle }) => handle.query('state')],
  ['Temporal’s UI', 'lost', ({ handle }) => handle.query('__temporal_workflow_metadata')],
  ['the UI’s call stack', 'lost', ({ handle }) => handle.query('__stack_trace')],
] as const)('a late query from %s, during a task that is %s, harms no reader and no replay', async (_, task, ask) => {
  const { chat, turn, serveActivities, replay } = await eventually(() => queryDuringTask(ask, task));
  expect(await chat.state()).toMatchObject({ status: 'running' });
  await serveActivities();
  expect(await turn.result()).toMatchObject({ text: 'Done' });
  expect(await replay()).toHaveLength(1);
});

test('a late query to a new worker, and a rollover, leave a history that replays', async () => {
  const { histories, ranAhead } = await eventually(() => queryLate({ rollover: { bytes: 30_000 } }));
  const started = ({ events }) => events[0].workflowExecutionStartedEventAttributes;
  for (const runId of ranAhead) {
    expect(histories.map((history) => started(history).continuedExecutionRunId)).toContain(runId);
    // The rollover is recorded, so this history would replay even without the guard. The failed task shows that it acted.
    const history = histories.find((each) => started(each).originalExecutionRunId === runId);
    expect(JSON.stringify(history).includes(RELOADING)).toBe(true);
  }
});

test('with an update, the task is failed once, and leaves no work to run inside another conversation', async () => {
  const { histories, leftOver } = await eventually(async () => {
    const seen = await queryLate({ update: true });
    return seen?.leftOver.length > 0 && seen;
  });
  expect(JSON.stringify(histories).includes(RELOADING)).toBe(true);
  expect(new Set(leftOver)).toEqual(new Set(['']));
});
