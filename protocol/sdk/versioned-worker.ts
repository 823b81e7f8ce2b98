// Temporal's server refuses each task of a workflow that declares a versioning behaviour, unless its worker uses Worker
// Versioning. In SDK 1.28 a workflow cannot ask whether it does: `currentDeploymentVersion` is also set with versioning
// off, and in a replay it is that of an earlier worker. So a worker that does says so in a global of its workflows.
// Delete this file, and its namesake in worker/sdk, once the SDK leaves the behaviour out on other workers.
export const VERSIONED_WORKER = '__durableClaudeVersionedWorker';

export function isOnVersionedWorker(): boolean {
  return VERSIONED_WORKER in globalThis;
}
