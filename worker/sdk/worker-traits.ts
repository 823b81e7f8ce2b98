// Tells the workflows of their worker's traits. Its namesake in protocol/sdk says why.
// Delete this file together with that one.
import { readFileSync } from 'node:fs';
import type { WorkerOptions } from '@temporalio/worker';
import { globalOf, type WorkerTrait } from '../../protocol/sdk/worker-traits';

const SOURCE_MAP = '//# sourceMappingURL=';

/** The options to override. A worker with no trait has none. */
export function announceTraits(
  worker: Partial<WorkerOptions>,
  has: Partial<Record<WorkerTrait, unknown>>,
): Partial<WorkerOptions> {
  const { workflowBundle, workflowsPath, interceptors } = worker;
  const traits = (Object.keys(has) as WorkerTrait[]).filter((trait) => has[trait]);
  const statements = traits.map((trait) => `globalThis.${globalOf(trait)}=true;`).join('');
  if (!statements) return {};
  if (workflowBundle) {
    const code = 'code' in workflowBundle ? workflowBundle.code : readFileSync(workflowBundle.codePath, 'utf8');
    // The SDK expects its version at a bundle's start, and the source map on its last line.
    const end = code.lastIndexOf(SOURCE_MAP);
    if (end < 0) return {};
    return { workflowBundle: { code: `${code.slice(0, end)}\n;${statements}\n${code.slice(end)}` } };
  }
  if (!workflowsPath) return {};
  // Not a file, because an application's bundle would not hold it.
  const workflowModules = [...(interceptors?.workflowModules ?? []), `data:text/javascript,${statements}`];
  return { interceptors: { ...interceptors, workflowModules } };
}
