import { Worker, type WorkerOptions } from '@temporalio/worker';
import { writeHead, writePart } from '../activities/archive/write';
import { localChannel } from '../channels/local';
import type { Channel } from '../protocol/channel';
import type { Activities } from '../protocol/internal/activities';
import type { Store } from '../protocol/store';
import { DEFAULTS } from './agent-worker';
import { announceTraits } from './sdk/worker-traits';
import { createSinks } from './sinks';
import { workflowCode } from './workflow-bundle';

/**
 * A worker that only handles queries, signals and updates. It runs no tool and never calls Claude. It keeps a
 * conversation's store up to date, but gives none to a conversation that has none.
 */
export async function createWorkflowWorker(
  options: Pick<WorkerOptions, 'connection' | 'taskQueue' | 'namespace' | 'dataConverter' | 'identity' | 'debugMode'>,
  stopHints?: Channel,
  store?: Store,
): Promise<Worker> {
  const { stickyQueueScheduleToStartTimeout } = DEFAULTS;
  const writer = { store, sealed: true, stopHints: stopHints ?? localChannel() };
  // A local tool runs on the worker that has the workflow task. This worker has no tools, so it tells the workflow to
  // use an ordinary activity.
  const activities: Partial<Activities> = {
    'claudeAgent.tool': async () => ({ value: { type: 'not_local' } }),
    'claudeAgent.writePart': (request) => writePart(writer, request),
    'claudeAgent.writeHead': (request) => writeHead(writer, request),
  };
  const code = await workflowCode(options);
  return Worker.create({
    stickyQueueScheduleToStartTimeout,
    activities,
    sinks: createSinks(stopHints),
    enableNonLocalActivities: false,
    ...options,
    ...code,
    ...announceTraits(code, { localStore: store }),
  });
}
