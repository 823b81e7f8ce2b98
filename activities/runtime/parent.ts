import { WorkflowNotFoundError } from '@temporalio/client';
import { conversationId, describeQuickly } from './workflow-access';

export const ORPHANED = 'The conversation that started this sub-agent no longer waits for it.';

/**
 * A reset can take a parent back to before it started a sub-agent. Temporal tells that sub-agent nothing, and no stop
 * or close would reach it. So a sub-agent checks that it is still wanted before it spends or does anything.
 */
export async function isOrphaned(parentId: string | undefined): Promise<boolean> {
  if (parentId === undefined) return false;
  try {
    const { status, raw } = await describeQuickly(parentId);
    const isOpen = status.name === 'RUNNING' || status.name === 'PAUSED';
    return !isOpen || !raw.pendingChildren?.some(({ workflowId }) => workflowId === conversationId());
  } catch (error) {
    // If the server cannot say, the work goes on, and the next activity asks again.
    return error instanceof WorkflowNotFoundError;
  }
}
