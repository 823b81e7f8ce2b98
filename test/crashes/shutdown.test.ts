import { Worker } from '@temporalio/worker';
import { defineAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { agentPlugin } from 'durable-claude/worker';
import { createWorkflowWorker } from '../../dist/worker/workflow-worker';
import { connect, eventually, latch, newId, serve, stage, tool } from '../support';

test('a worker that shuts down gives up a query that no worker is left to answer', async () => {
  const { agents, claude, taskQueue, startWorker } = await stage({ script: [reply.call('fetch', {}), 'Done'] });
  const connection = await connect();
  const finish = latch();
  let started = 0;
  const fetch = tool('fetch', () => (started++, finish.opened));
  const agent = defineAgent({ name: 'test', tools: [fetch], limits: { maxResultChars: 2_000_000 } });
  let queries = 0;
  const stopActivities = serve(
    await Worker.create({
      connection,
      taskQueue,
      plugins: [agentPlugin({ agents: [agent], anthropic: claude.client() })],
      shutdownGraceTime: 0,
      interceptors: { client: { workflow: [{ query: (input, next) => (queries++, next(input)) }] } },
    }),
  );
  const stopWorkflows = serve(await createWorkflowWorker({ connection, taskQueue, debugMode: true }));
  const turn = await agents.start('test', { id: newId(), message: 'Go' });
  await eventually(() => started);
  await stopWorkflows();

  // A result of this size goes in pages, once a query has found room for them.
  queries = 0;
  finish.open('x'.repeat(1_500_000));
  await eventually(() => queries);
  await stopActivities();
  expect(queries).toBe(1);

  await startWorker(agent);
  expect((await turn.result()).text).toBe('Done');
  expect(started).toBe(2);
});
