import { proxySinks, workflowInfo } from '@temporalio/workflow';
import type { AgentSinks } from '../../protocol/internal/sinks';

/** Has the worker tell this run's activities, wherever they are, to ask Temporal now whether they were cancelled. */
export function hintAtStop(): void {
  // A worker that only replays histories has no sinks, and would log an error.
  if (workflowInfo().unsafe.isReplaying) return;
  proxySinks<AgentSinks>().claudeAgent.stopped(Date.now());
}
