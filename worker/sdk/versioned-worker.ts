// Tells the workflows that their worker uses Worker Versioning. Its namesake in protocol/sdk says why.
// Delete this file together with that one.
import { readFileSync } from 'node:fs';
import type { WorkerOptions } from '@temporalio/worker';
import { VERSIONED_WORKER } from '../../protocol/sdk/versioned-worker';

/** It has no line break, so a bundle's source map still holds. */
const STATEMENT = `globalThis.${VERSIONED_WORKER}=true;`;

/** The options to override. A worker that does not use versioning has none. */
export function announceVersioning(worker: WorkerOptions): Partial<WorkerOptions> {
  const { workerDeploymentOptions, workflowBundle, workflowsPath, interceptors } = worker;
  if (!workerDeploymentOptions?.useWorkerVersioning) return {};
  if (workflowBundle) {
    const code = 'code' in workflowBundle ? workflowBundle.code : readFileSync(workflowBundle.codePath, 'utf8');
    return { workflowBundle: { code: STATEMENT + code } };
  }
  if (!workflowsPath) return {};
  // Not a file, because an application's bundle would not hold it.
  const workflowModules = [...(interceptors?.workflowModules ?? []), `data:text/javascript,${STATEMENT}`];
  return { interceptors: { ...interceptors, workflowModules } };
}
