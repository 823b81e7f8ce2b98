import { WorkflowNotFoundError } from '@temporalio/client';
import type { Activities } from '../protocol/internal/activities';
import type { ViewPage } from '../protocol/pages';
import { withHeartbeats } from './runtime/heartbeat';
import type { WorkerState } from './runtime/worker-state';
import { readPage } from './runtime/workflow-access';
import { activityClient } from './sdk/context-client';

/** Reads one page of another workflow's view, since a workflow cannot send a query itself. */
export function copyPage(
  worker: WorkerState,
  { workflowId, runId, ...request }: Parameters<Activities['claudeAgent.copy']>[0],
): Promise<ViewPage> {
  return withHeartbeats(worker, async () => {
    try {
      return await readPage(activityClient().workflow.getHandle(workflowId, runId), request);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return { text: '', size: 0, version: -1 };
      throw error;
    }
  });
}
