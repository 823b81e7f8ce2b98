// The guarantees.
import type { Check, Evidence } from '../evidence';
import { isOldRelease } from '../names';
import { atMostOnce, noneRanAgain, onlyApproved } from './effects';
import { guardsHeld, rightAgent } from './hooks';
import { nothingLost, oneOutcome, readersAgree } from './outcomes';
import { allMetered, isolated, ownKeys, withinBudget } from './tenants';

/** A 0.1.0 worker may fail its task on a history that a newer one wrote. Temporal then offers the task to another. */
function* noneStuck({ workflows }: Evidence): Iterable<string> {
  for (const { id, status, failure, failedTasks } of workflows) {
    // A sub-agent fails when its budget is spent, or a rewind stops it.
    const wasCutShort = id.includes('/') && (failure === 'token_limit' || failure === 'stopped');
    if (status !== 'COMPLETED' && !wasCutShort) yield `${id} is ${status}`;
    for (const { reason, worker } of failedTasks)
      if (!isOldRelease(worker)) yield `${id} failed a workflow task: ${reason}`;
  }
}

export const CHECKS: Record<string, Check> = {
  'every message has exactly one outcome': oneOutcome,
  'no reply or result was lost or replaced': nothingLost,
  'every reader was shown the recorded text': readersAgree,
  'the fake Claude rejected no request': ({ rejections }) => rejections,
  'no recorded step ran again': noneRanAgain,
  'no atMostOnce tool ran twice': atMostOnce,
  'no gated tool ran unapproved': onlyApproved,
  'nothing got past a hook': guardsHeld,
  'every request went to the right agent': rightAgent,
  "no conversation saw another's data": isolated,
  "no tenant's key served another": ownKeys,
  'every ended turn was metered': allMetered,
  'no budget was passed by more than its last requests': withinBudget,
  'no workflow is left stuck': noneStuck,
  'no worker failed by itself': ({ accidents }) => accidents,
};
