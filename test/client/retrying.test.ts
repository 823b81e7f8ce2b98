import { Worker } from '@temporalio/worker';
import { defineAgent, subAgent, workflowTool } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import { agentPlugin } from 'durable-claude/worker';
import { z } from 'zod';
import { workflowCode } from '../../dist/worker/workflow-bundle';
import { afterTest, connect, eventually, latch, newId, serve, stage, tool } from '../support';
import { cliFolder } from '../support/cli';
import { takeTask, watchRequests } from './support';

const untilRetrying = (chat) => eventually(async () => (await chat.state()).retrying, 20_000);

test('state() and show say that a request is retried and why, and nothing of a healthy first attempt', async () => {
  const [first, second] = [latch(), latch()];
  const replies = [first.opened, second.opened];
  const { agents, claude, client, cli, startWorker } = await cliFolder({ script: () => replies.shift() });
  await startWorker(defineAgent({ name: 'test' }));
  const chat = agents.conversation('test', { id: newId() });
  const turn = await chat.send('Go');
  await eventually(() => claude.requests.length === 1);
  await chat.state();
  const spies = ['describeWorkflowExecution', 'queryWorkflow', 'getWorkflowExecutionHistoryReverse'].map((method) =>
    watchRequests(client, method),
  );
  expect(await chat.state()).not.toHaveProperty('retrying');
  expect(spies.map(({ mock }) => mock.calls.length)).toEqual([2, 1, 0]);

  first.open(fault.status(529, { message: 'Overloaded' }));
  expect(await untilRetrying(chat)).toEqual([
    { what: 'a request to Claude', reason: expect.stringContaining('Overloaded'), attempt: 2 },
  ]);
  expect((await cli(['show', chat.id])).stdout).toMatch(/^Retrying +a request to Claude \(attempt 2\): .*Overloaded/m);
  second.open('Done');
  await turn.result();
  expect(await chat.state()).not.toHaveProperty('retrying');
});

test('raw-failures: state() gives the reason of a sub-agent’s failing tool, under a codec', async () => {
  // Like encryption that is bound to the serialization context: a payload decodes only under the one that encoded it.
  const label = (context) => JSON.stringify(context, Object.keys(context ?? {}).sort());
  const codec = {
    encode: async (payloads, context) =>
      payloads.map((payload) =>
        Buffer.from(payload.data ?? []).toString() === '"The ledger is down"'
          ? { data: payload.data, metadata: { encoding: Buffer.from(label(context)) } }
          : payload,
      ),
    decode: async (payloads, context) =>
      payloads.map((payload) =>
        Buffer.from(payload.metadata.encoding).toString() === label(context)
          ? { data: payload.data, metadata: { encoding: Buffer.from('json/plain') } }
          : payload,
      ),
  };
  const { agents, startWorker } = await stage({
    dataConverter: { payloadCodecs: [codec] },
    script: [reply.call('clerk', { task: 'Look' }), reply.call('look', {}), 'Found', 'Done'],
  });
  const repaired = latch();
  const look = jest.fn(() => repaired.opened).mockRejectedValueOnce(new Error('The ledger is down'));
  const clerk = defineAgent({ name: 'clerk', tools: [tool('look', look)] });
  await startWorker(defineAgent({ name: 'test', tools: [subAgent(clerk, { description: 'Looks things up.' })] }));
  const turn = await agents.start('test', { message: 'Go' });
  expect(await untilRetrying(agents.get(turn.conversationId))).toEqual([
    { what: 'a tool call in the sub-agent clerk', reason: 'The ledger is down', attempt: 2 },
  ]);
  repaired.open('Fine');
  await turn.result();
});

test('state() names the carrier that a host did not export', async () => {
  const { agents, claude, client, taskQueue } = await stage({ script: () => 'Done' });
  const { workflowBundle }: any = await workflowCode({});
  const code = workflowBundle.code.replace(
    'defineProperty(exports, "claudeAgentCarrier"',
    'defineProperty(exports, "forgotten"',
  );
  const agent = defineAgent({ name: 'test' });
  const plugins = [agentPlugin({ agents: [agent], anthropic: claude.client(), rollover: { bytes: 10_000 } })];
  serve(
    await Worker.create({ connection: await connect(), taskQueue, plugins, workflowBundle: { code }, debugMode: true }),
  );
  const chat = agents.conversation('test', { id: newId() });
  await (await chat.send('Hi')).result();
  // This makes the state too large for one payload.
  await chat.send('ballast '.repeat(40_000));
  afterTest(() => client.workflow.getHandle(chat.id).terminate());
  expect(await untilRetrying(chat)).toMatchObject([
    { what: 'a workflow task in the carrier', reason: expect.stringMatching(/claudeAgentCarrier.*export/) },
  ]);
});

test('state() names a workflowTool’s workflow by its type', async () => {
  const { agents, client, startWorker } = await stage({ script: [reply.call('ship', {})] });
  // It runs on the agent's own worker, which has no such workflow.
  const ship = workflowTool({ name: 'ship', description: 'Ships.', input: z.object({}), workflowType: 'shipOrder' });
  await startWorker(defineAgent({ name: 'test', tools: [ship] }));
  const chat = agents.conversation('test', { id: newId() });
  await chat.send('Go');
  afterTest(() => client.workflow.getHandle(chat.id).terminate());
  expect(await untilRetrying(chat)).toMatchObject([{ what: 'a workflow task in the workflow shipOrder' }]);
});

test('when the workflow itself cannot run, the timeout of state() says why', async () => {
  const { agents, client, taskQueue } = await stage();
  const chat = agents.conversation('test', { id: newId() });
  await chat.send('Go');
  afterTest(() => client.workflow.getHandle(chat.id).terminate());
  const namespace = 'default';
  const { taskToken } = await takeTask(client, taskQueue);
  await client.workflowService.respondWorkflowTaskFailed({
    namespace,
    taskToken,
    failure: { message: 'A bad deploy' },
  });
  await expect(chat.state({ timeout: '1s' })).rejects.toMatchObject({
    code: 'timeout',
    message: expect.stringContaining('retrying a workflow task (attempt 2): A bad deploy'),
  });
});
