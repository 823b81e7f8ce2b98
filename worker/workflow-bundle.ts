// Bundling workflows takes seconds, so the package ships them bundled.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { WorkerOptions } from '@temporalio/worker';
import { version } from '@temporalio/worker/package.json';

const BUNDLER = 'print-workflow-bundle.js';

/** What a bundle is made of, given the folder of this file. */
export function workflowFiles(folder: string): { workflowsPath: string; interceptor: string } {
  const workflows = join(folder, '..', 'workflows');
  return { workflowsPath: join(workflows, 'index.js'), interceptor: join(workflows, 'sdk', 'query-interceptor.js') };
}

let rebuilt: Promise<string> | undefined;

export async function workflowCode(
  options: Partial<WorkerOptions>,
): Promise<Pick<WorkerOptions, 'workflowsPath' | 'workflowBundle' | 'interceptors'>> {
  const { dataConverter, interceptors, plugins, bundlerOptions } = options;
  const needsOwnBundle =
    dataConverter?.payloadConverterPath ??
    dataConverter?.failureConverterPath ??
    bundlerOptions ??
    (interceptors?.workflowModules?.length || plugins?.length);
  if (needsOwnBundle) {
    const folder = ownFolder('The worker has plugins, workflow interceptors, converter paths or bundlerOptions');
    const { workflowsPath, interceptor } = workflowFiles(folder);
    const workflowModules = [...(interceptors?.workflowModules ?? []), interceptor];
    return { workflowsPath, interceptors: { ...interceptors, workflowModules } };
  }

  // oxlint-disable-next-line no-require-imports -- The build writes this file, and bundlers follow `require` to it.
  const prebuilt = require('./prebuilt-workflows.json') as { version: string; code: string };
  // A bundle holds part of Temporal's SDK, and works only with that version of the worker.
  if (prebuilt.version === version) return { workflowBundle: { code: prebuilt.code } };

  const bundler = join(ownFolder(`@temporalio/worker is ${version}, not ${prebuilt.version}`), BUNDLER);
  // In a process of its own, because Temporal's bundler cannot be loaded under Jest without a flag.
  rebuilt ??= promisify(execFile)(process.execPath, [bundler], { maxBuffer: Infinity }).then(({ stdout }) => stdout);
  return { workflowBundle: { code: await rebuilt } };
}

/** Inside an application's bundle, `__dirname` is the application's folder, or does not exist. */
function ownFolder(reason: string): string {
  if (typeof __dirname === 'string' && existsSync(join(__dirname, BUNDLER))) return __dirname;
  throw new Error(
    `${reason}, so the workflows must be built from durable-claude's files, which are not in your bundle. ` +
      'Leave the package out of the bundle (in esbuild, --external:durable-claude), and install it beside the bundle.',
  );
}
