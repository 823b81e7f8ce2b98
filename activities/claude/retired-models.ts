// The models that a worker has found to be retired or unknown, each under its account.
import { LRUCache } from 'lru-cache';
import type { WorkerState } from '../runtime/worker-state';

const MAX_REMEMBERED = 10_000;
const retired = new WeakMap<WorkerState, LRUCache<string, true>>();

/** Only a model's latest answer counts. */
export function noteAnswer(worker: WorkerState, accountAndModel: string, { isRetired }: { isRetired: boolean }): void {
  if (!isRetired) return void retired.get(worker)?.delete(accountAndModel);
  const known = retired.get(worker) ?? new LRUCache({ max: MAX_REMEMBERED });
  retired.set(worker, known.set(accountAndModel, true));
}

export function isRetired(worker: WorkerState, accountAndModel: string): boolean {
  return retired.get(worker)?.has(accountAndModel) === true;
}
