import { condition, workflowInfo } from '@temporalio/workflow';
import { RELOADING } from './protocol';

/**
 * Guards against a fault in Temporal's SDK (1.28). A worker that loads a workflow for a query also
 * runs the events that no task has delivered yet, and keeps their commands. If the real task brings
 * more, such as an update, the commands are recorded in an order that replay cannot reproduce, and
 * the workflow is stuck for good. Failing that task once has it loaded afresh.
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
  realTaskAfterRunAhead().then(() => (mustReload = true), ignore);
}

function realTaskAfterRunAhead(): Promise<void> {
  let seen = { historyLength: 0, historySize: -1 };
  let ranAhead = false;
  // A condition is checked after every activation.
  return condition(() => {
    const { historyLength, historySize, unsafe } = workflowInfo();
    if (ranAhead && !unsafe.isReplaying) return true;
    // Only the start of a task brings a new size.
    if (historyLength !== seen.historyLength)
      ranAhead = unsafe.isReplaying && historySize > 0 && historySize === seen.historySize;
    seen = { historyLength, historySize };
    return false;
  });
}
