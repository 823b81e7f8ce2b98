import { Worker, type WorkerOptions } from '@temporalio/worker';
import type { Channel } from '../protocol/channel';
import type { Activities } from '../protocol/internal/activities';
import { DEFAULTS } from './agent-worker';
import { createSinks } from './sinks';
import { workflowCode } from './workflow-bundle';

/** A worker that only handles queries, signals and updates. It runs no tool and never calls Claude. */
export async function createWorkflowWorker(
  options: Pick<WorkerOptions, 'connection' | 'taskQueue' | 'namespace' | 'dataConverter' | 'identity' | 'debugMode'>,
  stopHints?: Channel,
): Promise<Worker> {
  const { stickyQueueScheduleToStartTimeout } = DEFAULTS;
  // A local tool runs on the worker that has the workflow task. This worker has no tools, so it tells the workflow to
  // use an ordinary activity.
  const activities: Partial<Activities> = { 'claudeAgent.tool': async () => ({ value: { type: 'not_local' } }) };
  return Worker.create({
    stickyQueueScheduleToStartTimeout,
    activities,
    sinks: createSinks(stopHints),
    enableNonLocalActivities: false,
    ...options,
    ...(await workflowCode(options)),
  });
}
