// Guards against a fault in Temporal's SDK (1.28). A worker that loads a workflow for a late query
// also runs the events whose task has not completed, and keeps that copy with its commands. If the
// real task turns out otherwise, the copy records commands that replay cannot reproduce, or hangs
// at its next query. Only a failed activation makes the worker drop it.
import { condition, defineQuery, setHandler, workflowInfo } from '@temporalio/workflow';
import { RELOADING, type HistoryPosition } from '../../protocol/sdk/late-query';

/** A task that began longer ago than this has completed or timed out, even if the clocks differ. */
const RECENT_MS = 60_000;

/** Of this copy's latest activation. A query changes what `workflowInfo()` says of replay. */
let latest = { historyLength: 0, historySize: -1, isReplaying: false };
let ranUnstartedTask = false;
let mayBeAhead = false;

/**
 * Fails the next real task of a copy that may be ahead.
 *
 * What a condition throws fails the task, but leaves pending promise callbacks to run inside whichever
 * workflow enters the shared sandbox next. So the throw comes from the workflow's first condition,
 * one pass later, when none is pending.
 */
export function guardAgainstRunAhead(): void {
  let mustReload = false;
  const ignore = (): void => undefined;
  condition(() => {
    if (mustReload) throw new Error(RELOADING);
    return false;
  }).catch(ignore);
  // A condition is checked after every activation.
  condition(isRealTaskAfterRunAhead).then(() => (mustReload = true), ignore);
}

function isRealTaskAfterRunAhead(): boolean {
  const { historyLength, historySize, unsafe } = workflowInfo();
  const { isReplaying } = unsafe;
  if ((ranUnstartedTask || mayBeAhead) && !isReplaying) return true;
  // Only the start of a task brings a new size.
  if (historyLength !== latest.historyLength)
    ranUnstartedTask = isReplaying && historySize > 0 && historySize === latest.historySize;
  latest = { historyLength, historySize, isReplaying };
  return false;
}

/** Our own readers add where the history stood before they asked, and have a copy beyond that dropped at once. */
export function setQueryHandler<Argument>(
  name: string,
  handler: (argument: Argument) => unknown,
  description?: string,
): void {
  // A handler's error fails only the query. One from decoding an argument fails the activation.
  const position = { transferTypeConverter: { fromTransferType: refuseIfLate, toTransferType: refuseIfLate } };
  setHandler(
    defineQuery<unknown, [Argument, HistoryPosition?]>(name, { typeInfo: { inputTypes: [{}, position] } }),
    (argument, seen) => {
      if (!seen && latest.isReplaying && workflowInfo().unsafe.now() - Date.now() < RECENT_MS) mayBeAhead = true;
      return handler(argument);
    },
    { description },
  );
}

function refuseIfLate(seen: HistoryPosition | null): HistoryPosition | null {
  if (!seen || !latest.isReplaying) return seen;
  if (seen.runId === workflowInfo().runId && seen.historyLength >= latest.historyLength) return seen;
  mayBeAhead = true;
  throw new Error(RELOADING);
}
