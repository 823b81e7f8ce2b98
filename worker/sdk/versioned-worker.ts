// Tells the workflows that their worker uses Worker Versioning. Its namesake in protocol/sdk says why.
// Delete this file together with that one.
import { readFileSync } from 'node:fs';
import type { WorkerOptions } from '@temporalio/worker';
import { VERSIONED_WORKER } from '../../protocol/sdk/versioned-worker';

const STATEMENT = `globalThis.${VERSIONED_WORKER}=true;`;
const SOURCE_MAP = '//# sourceMappingURL=';

/** The options to override. A worker that does not use versioning has none. */
export function announceVersioning(worker: WorkerOptions): Partial<WorkerOptions> {
  const { workerDeploymentOptions, workflowBundle, workflowsPath, interceptors } = worker;
  if (!workerDeploymentOptions?.useWorkerVersioning) return {};
  if (workflowBundle) {
    const code = 'code' in workflowBundle ? workflowBundle.code : readFileSync(workflowBundle.codePath, 'utf8');
    // The SDK expects its version at a bundle's start, and the source map on its last line.
    const end = code.lastIndexOf(SOURCE_MAP);
    if (end < 0) return {};
    return { workflowBundle: { code: `${code.slice(0, end)}\n;${STATEMENT}\n${code.slice(end)}` } };
  }
  if (!workflowsPath) return {};
  // Not a file, because an application's bundle would not hold it.
  const workflowModules = [...(interceptors?.workflowModules ?? []), `data:text/javascript,${STATEMENT}`];
  return { interceptors: { ...interceptors, workflowModules } };
}
