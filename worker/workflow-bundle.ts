// Bundling workflows takes seconds, so the package ships them bundled.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { bundleWorkflowCode, DefaultLogger, type WorkerOptions } from '@temporalio/worker';
import { version } from '@temporalio/worker/package.json';
import { withShortStackTraces } from './sdk/promise-stack-traces';

const WORKFLOWS_PATH = join(__dirname, '..', 'workflows', 'index.js');
/** A bundle holds part of Temporal's SDK, and works only with that version of the worker. */
const PREBUILT_PATH = join(__dirname, `workflows-${version}.bundle.js`);

let rebuilt: Promise<string> | undefined;

export async function workflowCode(
  options: Partial<WorkerOptions>,
): Promise<Pick<WorkerOptions, 'workflowsPath' | 'workflowBundle'>> {
  const { dataConverter, interceptors, plugins, bundlerOptions } = options;
  const needsOwnBundle =
    dataConverter?.payloadConverterPath ??
    dataConverter?.failureConverterPath ??
    bundlerOptions ??
    (interceptors?.workflowModules?.length || plugins?.length);
  if (needsOwnBundle) return { workflowsPath: WORKFLOWS_PATH };
  if (existsSync(PREBUILT_PATH)) return { workflowBundle: { codePath: PREBUILT_PATH } };
  // In a process of its own, because Temporal's bundler cannot be loaded under Jest without a flag.
  rebuilt ??= promisify(execFile)(process.execPath, [__filename], { maxBuffer: Infinity }).then(({ stdout }) => stdout);
  return { workflowBundle: { code: await rebuilt } };
}

async function bundle(): Promise<string> {
  const { code } = await bundleWorkflowCode({ workflowsPath: WORKFLOWS_PATH, logger: new DefaultLogger('ERROR') });
  return withShortStackTraces(code);
}

export async function writePrebuiltBundle(): Promise<void> {
  await writeFile(PREBUILT_PATH, await bundle());
}

if (require.main === module) void bundle().then((code) => process.stdout.write(code));
