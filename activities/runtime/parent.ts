import { WorkflowNotFoundError } from '@temporalio/client';
import { activityClient } from '../sdk/context-client';
import { abortWithAttempt } from '../sdk/ignored-abort-signal';
import { conversationId } from './workflow-access';

export const ORPHANED = 'The conversation that started this sub-agent no longer waits for it.';
const DESCRIBE_TIMEOUT_MS = 5000;

/**
 * A reset can take a parent back to before it started a sub-agent. Temporal tells that sub-agent nothing, and no stop
 * or close would reach it. So a sub-agent checks that it is still wanted before it spends or does anything.
 */
export async function isOrphaned(parentId: string | undefined): Promise<boolean> {
  if (parentId === undefined) return false;
  const client = activityClient();
  try {
    const { status, raw } = await client.withDeadline(Date.now() + DESCRIBE_TIMEOUT_MS, () =>
      abortWithAttempt(() => client.workflow.getHandle(parentId).describe()),
    );
    const isOpen = status.name === 'RUNNING' || status.name === 'PAUSED';
    return !isOpen || !raw.pendingChildren?.some(({ workflowId }) => workflowId === conversationId());
  } catch (error) {
    // If the server cannot say, the work goes on, and the next activity asks again.
    return error instanceof WorkflowNotFoundError;
  }
}
