// Tests import the built package by its name, as users do. `npm test` builds it first.
import { randomBytes, randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { globalHandlers } from '@temporalio/worker/lib/workflow/vm-shared';
import { defineAgent, defineTool } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { reply, startFakeClaude } from 'durable-claude/testing';
import { z } from 'zod';
import { createWorker } from '../../dist/worker/agent-worker';
import prebuilt from '../../dist/worker/prebuilt-workflows.json';
import { afterTest, eventually } from './basics';
import { keepTemporalLogs } from './logs';

export * from './basics';
export const address = process.env.TEST_TEMPORAL_ADDRESS;
export const newId = () => `test-${randomUUID()}`;

// A worker in debug mode hooks every promise and every stack trace of its process. That takes a tenth of a test's CPU,
// and puts wrong line numbers in Jest's reports. Workers with a workflow thread, such as the harness's, keep the hooks.
globalHandlers.install = () => {};

// Each worker would decode and encode the workflows' source map again. Child processes keep it.
const EMPTY_MAP = { version: 3, file: 'workflows.js', sources: [], names: [], mappings: '' };
prebuilt.code = prebuilt.code.slice(0, prebuilt.code.lastIndexOf(',') + 1) + btoa(JSON.stringify(EMPTY_MAP));

/** A connection for workers, open until the test ends. */
export async function connect(server = address) {
  keepTemporalLogs();
  const connection = await NativeConnection.connect({ address: server });
  afterTest(() => connection.close());
  return connection;
}

/** Runs a worker until the test ends, or until the returned function is called. */
export function serve(worker) {
  const running = worker.run();
  const stop = () => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    return running;
  };
  afterTest(stop);
  return stop;
}

/** A fake Claude, a client and a task queue, with no worker yet. */
export async function stage({
  script,
  contextWindow,
  server = address,
  dataConverter,
  searchAttributes,
  store,
}: any = {}) {
  const claude = await startFakeClaude({ script, contextWindow });
  afterTest(() => claude.close());
  const connection = await Connection.connect({
    address: server,
    interceptors: [],
    channelArgs: { 'grpc.max_receive_message_length': 128 * 2 ** 20 },
  });
  afterTest(() => connection.close());
  const client = new Client({ connection, dataConverter });
  const taskQueue = newId();
  const agents = new AgentClient({ client, taskQueue, searchAttributes, store });

  /** Starts a worker in this process. Stopping one and starting another is a deploy. */
  async function startWorker(served, { hasTestClock, ...options }: any = {}) {
    const worker = await createWorker(
      {
        agents: [served].flat(),
        anthropic: claude.client(),
        connection: await connect(server),
        taskQueue,
        dataConverter,
        searchAttributes,
        store,
        shutdownGraceTime: 0,
        // Saves the second that a workflow thread takes to start. The harness and child processes have one.
        debugMode: true,
        ...options,
      },
      hasTestClock,
    );
    return { stop: serve(worker) };
  }
  return { claude, client, agents, taskQueue, startWorker };
}

/** A stage with a worker that serves one agent named `test`, and a conversation with it. */
export async function setUp({ script, fakeWindow, worker, ...agentOptions }: any = {}) {
  const staged = await stage({ script, contextWindow: fakeWindow });
  const agent = defineAgent({ name: 'test', ...agentOptions });
  const started = await staged.startWorker(agent, worker);
  const id = newId();
  return {
    ...staged,
    agent,
    id,
    worker: started,
    chat: staged.agents.conversation('test', { id }),
    run: (message: any = 'Go', options = {}) => staged.agents.run('test', { message, id, ...options }),
  };
}

/** A tool that takes any object. */
export function tool(name, run, options = {}) {
  return defineTool({ name, description: `The ${name} tool.`, input: z.looseObject({}), run, ...options });
}

export const untilStatus = (chat, status) =>
  eventually(async () => {
    const state = await chat.state();
    return state.status === status && state;
  });

export const untilWaiting = (chat, count) =>
  eventually(async () => {
    const { waiting } = await chat.state();
    return waiting.length === count && waiting;
  });

/** Deletes one workflow behind the library's back, as retention would. */
export async function deleteWorkflow(client, workflowId) {
  await client.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution: { workflowId } });
  await eventually(() =>
    client.workflow
      .getHandle(workflowId)
      .describe()
      .then(
        () => false,
        () => true,
      ),
  );
}

export const answer = async (chat, message, options?) => (await chat.send(message, options)).result();

function unmarked(marked) {
  const { cache_control: _, ...block } = marked;
  return block;
}

/** A request's messages as the transcript has them: with no cache markers, and no block made just to carry one. */
export const messagesIn = (request) =>
  request.body.messages.map(({ role, content }) => {
    if (typeof content === 'string') return { role, content };
    const [{ text = '', cache_control: marker }] = content;
    if (role === 'user' && content.length === 1 && marker && text.length >= 1000) return { role, content: text };
    return { role, content: content.map(unmarked) };
  });

/** The tool results in a request's last message. */
export const resultsIn = (request) => messagesIn(request).at(-1).content;

/** Whether a request asks for a summary, in either of its forms. */
export const isSummary = ({ system, messages }) =>
  [system, messages.at(-1)?.content].some((text) => typeof text === 'string' && text.startsWith('You summarise'));

/** Every run's history, oldest first. */
export async function historiesOf(client, id) {
  const histories = [];
  for (let runId = (await client.workflow.getHandle(id).describe()).runId; runId;) {
    const history = await client.workflow.getHandle(id, runId).fetchHistory();
    histories.unshift(history);
    runId = history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  }
  return histories;
}

/** The size of each run's history, as the server counts it against its limit. */
export async function historyBytes(client, id) {
  const runIds = (await historiesOf(client, id)).map(
    ({ events }) => events[0].workflowExecutionStartedEventAttributes.originalExecutionRunId,
  );
  return Promise.all(runIds.map(async (runId) => (await client.workflow.getHandle(id, runId).describe()).historySize));
}

/** A script that calls `name` once a step, with the step's number, and then answers. */
export const callsThenDone = (name, steps, options?) => [
  ...Array.from({ length: steps }, (_, step) => reply.call(name, { step }, options)),
  'Done',
];

function file(type, media_type, magic, bytes) {
  const head = Buffer.from(magic, 'hex');
  const data = Buffer.concat([head, randomBytes(bytes - head.length)]).toString('base64');
  return { type, source: { type: 'base64', media_type, data } };
}
export const png = (bytes) => file('image', 'image/png', '89504e470d0a1a0a0000000d494844520000001000000010', bytes);
export const pdf = (bytes) => file('document', 'application/pdf', '255044462d', bytes);
