// The worker of Temporal's plugin for the Vercel AI SDK.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createAnthropic } from '@ai-sdk/anthropic';
import { AiSdkPlugin } from '@temporalio/vercel-ai-sdk';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { RUNTIME_OPTIONS, WORKER_OPTIONS, type Settings, type WorkerCalls } from '../contenders/settings';
import { answerCalls } from '../rig/answer-calls';
import { lookUp } from '../task';

const logger = new DefaultLogger('ERROR');
let worker: Worker;

function pluginsFor({ baseURL, apiKey }: Settings['claude']): AiSdkPlugin[] {
  return [new AiSdkPlugin({ modelProvider: createAnthropic({ baseURL: `${baseURL}/v1`, apiKey }) })];
}

answerCalls<WorkerCalls>({
  async prepare({ bundle, claude }) {
    const workflowsPath = join(__dirname, 'vercel-workflow.ts');
    await writeFile(bundle, (await bundleWorkflowCode({ workflowsPath, plugins: pluginsFor(claude), logger })).code);
  },
  async load({ address, taskQueue, bundle, claude }) {
    Runtime.install({ ...RUNTIME_OPTIONS, logger });
    worker = await Worker.create({
      ...WORKER_OPTIONS,
      connection: await NativeConnection.connect({ address }),
      taskQueue,
      workflowBundle: { codePath: bundle },
      plugins: pluginsFor(claude),
      activities: { lookUp },
    });
  },
  serve: () => void worker.run(),
});
