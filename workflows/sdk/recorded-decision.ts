// Temporal's TypeScript SDK has no way to record a value from workflow code, as other SDKs' `sideEffect`
// does. A patch marker can record one bit: it is in the history, or it is not.
import { deprecatePatch, patched, workflowInfo } from '@temporalio/workflow';

/**
 * Calls `decide` while the workflow runs live, and records a yes under `id`. Replay follows that record
 * and never calls `decide`, so it may use values that differ on replay. A no is not recorded, so a later
 * call with the same id may return true.
 */
export function recordedDecision(id: string, decide: () => boolean): boolean {
  if (workflowInfo().unsafe.isReplaying) return patched(id);
  if (!decide()) return false;
  // `patched` would write the marker too, but it first asks the host's `patchActivationCallback`, which may say no.
  deprecatePatch(id);
  return true;
}
