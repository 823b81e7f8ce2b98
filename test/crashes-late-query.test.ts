import { NativeConnection, Worker } from '@temporalio/worker';
import { defineAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { agentPlugin } from 'durable-claude/worker';
import { createWorkflowWorker } from '../dist/worker/agent-worker';
import { quietRuntime } from '../dist/worker/quiet-runtime';
import { workflowCode } from '../dist/worker/workflow-bundle';
import { RELOADING } from '../dist/workflows/protocol';
import { address, afterTest, eventually, historiesOf, latch, newId, sleep, stage, tool } from './support';

function serve(worker) {
  const running = worker.run();
  const stop = () => (worker.getState() === 'RUNNING' && worker.shutdown(), running);
  afterTest(stop);
  return stop;
}

test.each(['a rollover', 'an update'])(
  'a late query to a new worker, and %s, leave a history that replays',
  async (kind) => {
    const { agents, client, claude, taskQueue } = await stage({
      script: [reply.call('fetch', {}), reply.call('fetch', {}), 'Done'],
    });
    quietRuntime('ERROR');
    const connection = await NativeConnection.connect({ address });
    afterTest(() => connection.close());
    const [started, finish] = [latch(), latch()];
    const agent = defineAgent({ name: 'test', tools: [tool('fetch', () => (started.open(null), finish.opened))] });
    const rollover = kind === 'a rollover' ? { bytes: 30_000 } : undefined;
    const plugin = agentPlugin({ agents: [agent], anthropic: claude.client(), rollover });
    serve(await Worker.create({ connection, taskQueue, plugins: [plugin] }));
    const stopFirst = serve(await createWorkflowWorker({ connection, taskQueue }));
    const id = newId();
    const turn = await agents.start('test', { id, message: 'Go' });
    await started.opened;
    await stopFirst();

    // The query waits for a worker, and meanwhile the result that makes a rollover due is recorded.
    const handle = client.workflow.getHandle(id);
    const query = handle.query('state').catch(() => undefined);
    // Nothing shows when it has reached the queue.
    await sleep(2000);
    finish.open('x'.repeat(50_000));
    await eventually(async () => (await handle.describe()).historySize > 50_000);
    const update = kind === 'an update' && handle.executeUpdate('upgrade');
    if (update) await sleep(500);
    serve(await createWorkflowWorker({ connection, taskQueue }));
    await Promise.all([query, update]);

    expect(await turn.result()).toMatchObject({ text: 'Done' });
    const histories = await historiesOf(client, id);
    expect(rollover ? histories.length > 1 : JSON.stringify(histories).includes(RELOADING)).toBe(true);
    for (const history of histories) await Worker.runReplayHistory(await workflowCode({}), history, id);
  },
);
