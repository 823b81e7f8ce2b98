// The changes to the workflow's commands since 0.1.0. Each is behind one of Temporal's patch markers.
//
// A new field in an activity's result is not enough to switch on. During a rolling deploy, a 0.1.0 worker can
// get that result and act on it in its own way, and its history must still replay here.
import { patched } from '@temporalio/workflow';

type Fix =
  /** A stop can name its turn, and can be sent twice. */
  | 'named-stops'
  /** The memo says when the queue is nearly full. */
  | 'crowded-queue'
  /** The memo follows the calls that wait, even while the status stays the same. */
  | 'holdups'
  /** Requests that failed or were stopped count toward usage. */
  | 'usage-of-failures'
  /** The activity repairs a rejected transcript, and the workflow applies its edits. */
  | 'repair-in-activity'
  /** Each part of a summary is an activity, and citations go with what they cite. */
  | 'summary-in-parts'
  /** A sub-agent that its parent has forgotten is stopped. */
  | 'orphans'
  /** A sub-agent runs a call whose input a person has edited. */
  | 'edited-approvals'
  /** `upgrade` takes an agent and a context. */
  | 'upgrade-options'
  /** A short run's first request loads the definition too. */
  | 'pin-with-request'
  /** The input's `owner` and `title` are checked, kept and published. */
  | 'owners'
  /** A child's workflow id is cut or refused if it is over 255 bytes. */
  | 'short-ids';

/** False only where a history was made without the fix. Ask only where it matters: the first yes adds a marker. */
export function hasFix(fix: Fix): boolean {
  return patched(fix);
}
