// A call, its job and its wait are separate records, joined by the call's key.
import { idOf } from '../../../protocol/internal/waits';
import type { Approval, Waiting } from '../../../protocol/public';
import type { Call, Job, Wait } from '../state/parts';
import type { State } from '../state/state';
import { isStopped } from '../turn/step';

export function callOf({ calls }: State, key: string): Call | undefined {
  return calls.find((call) => call.key === key);
}

export function jobOf({ jobs }: State, { key }: Call): Job | undefined {
  return jobs.find(
    (job) => ('key' in job ? job.key : job.type === 'repin' && 'key' in job.purpose && job.purpose.key) === key,
  );
}

export function waitOf({ waits }: State, id: string): Wait | undefined {
  return waits.find(({ request }) => idOf(request) === id);
}

export function subjectOf({ request }: Wait): Approval | Waiting {
  return 'waiting' in request ? request.waiting : request.approval;
}

/** Its turn has been stopped, which is about to end it. Only an earlier answer saves a call in the background. */
export function isDoomed({ turn }: State, wait: Wait): boolean {
  return turn?.number === wait.turn && isStopped(turn) && !(subjectOf(wait).background && wait.answers.length > 0);
}
