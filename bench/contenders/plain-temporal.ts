// The worker of the floor and of the textbook loop.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Context } from '@temporalio/activity';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { answerCalls } from '../rig/answer-calls';
import { ANSWER } from '../task';
import { plainEffects } from './plain-effects';
import type { Effects } from './plain-loop';
import { RUNTIME_OPTIONS, WORKER_OPTIONS, type WorkerCalls } from './settings';

const logger = new DefaultLogger('ERROR');
let worker: Worker;

answerCalls<WorkerCalls>({
  async prepare({ bundle }) {
    const { code } = await bundleWorkflowCode({ workflowsPath: join(__dirname, 'plain-workflows.ts'), logger });
    await writeFile(bundle, code);
  },
  async load(settings) {
    Runtime.install({ ...RUNTIME_OPTIONS, logger });
    const effects = plainEffects(settings);
    const ask: Effects['ask'] = (messages) => {
      const context = Context.current();
      const timer = setInterval(() => context.heartbeat(), 1000);
      return effects.ask(messages).finally(() => clearInterval(timer));
    };
    worker = await Worker.create({
      ...WORKER_OPTIONS,
      connection: await NativeConnection.connect({ address: settings.address }),
      taskQueue: settings.taskQueue,
      workflowBundle: { codePath: settings.bundle },
      activities: { ...effects, ask, nothing: async () => {}, answer: async () => ANSWER },
    });
  },
  serve: () => void worker.run(),
});
