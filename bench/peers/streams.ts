// The worker and the subscriber of a loop that publishes its text with @temporalio/workflow-streams, at its defaults.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Context } from '@temporalio/activity';
import { Client, Connection } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { WorkflowStreamClient } from '@temporalio/workflow-streams/client';
import { plainEffects } from '../contenders/plain-effects';
import type { Effects } from '../contenders/plain-loop';
import { RUNTIME_OPTIONS, WORKER_OPTIONS, type StreamsCalls } from '../contenders/settings';
import { answerCalls } from '../rig/answer-calls';
import { now, type Piece } from '../rig/lateness';

const logger = new DefaultLogger('ERROR');
let worker: Worker;
let client: Client;

answerCalls<StreamsCalls>({
  async prepare({ bundle }) {
    const { code } = await bundleWorkflowCode({ workflowsPath: join(__dirname, 'streams-workflow.ts'), logger });
    await writeFile(bundle, code);
  },
  async load(settings) {
    const { address, taskQueue, bundle } = settings;
    Runtime.install({ ...RUNTIME_OPTIONS, logger });
    const ask: Effects['ask'] = async (messages) => {
      const context = Context.current();
      const timer = setInterval(() => context.heartbeat(), 1000);
      const stream = WorkflowStreamClient.fromWithinActivity();
      try {
        return await plainEffects(settings, (text) => stream.topic<string>('text').publish(text)).ask(messages);
      } finally {
        clearInterval(timer);
        await stream[Symbol.asyncDispose]();
      }
    };
    client = new Client({ connection: await Connection.connect({ address }) });
    worker = await Worker.create({
      ...WORKER_OPTIONS,
      connection: await NativeConnection.connect({ address }),
      taskQueue,
      workflowBundle: { codePath: bundle },
      activities: { ...plainEffects(settings), ask },
    });
  },
  serve: () => void worker.run(),
  async watch(workflowId, prompt) {
    const { taskQueue } = worker.options;
    const handle = await client.workflow.start('streams', { workflowId, taskQueue, args: [prompt] });
    const read: Piece[] = [];
    const topic = WorkflowStreamClient.create(client, workflowId).topic<string | null>('text');
    for await (const { data } of topic.subscribe(0)) {
      if (data === null) break;
      read.push({ text: data, at: now() });
    }
    await handle.signal('read');
    return { answer: (await handle.result()) as string, read };
  },
});
