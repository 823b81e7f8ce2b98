import { proxySinks } from '@temporalio/workflow';
import type { AgentSinks } from '../../protocol/internal/sinks';

/** Has the worker tell this run's activities, wherever they are, to ask Temporal now whether they were cancelled. */
export function hintAtStop(): void {
  proxySinks<AgentSinks>().claudeAgent.stopped(Date.now());
}
