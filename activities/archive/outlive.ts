// Keeps a workflow that holds part of a log open while its conversation needs it. It waits between attempts, which adds
// nothing to that workflow's history.
import { CompleteAsyncError, Context } from '@temporalio/activity';
import type { Origin } from '../../protocol/internal/activities';
import { MEMO_KEY, type Memo } from '../../protocol/public';
import { describeError, retryAfter } from '../runtime/retry';
import type { WorkerState } from '../runtime/worker-state';
import { activityClient } from '../sdk/context-client';
import { findConversation } from './shelves';

/** It looks often at first, for a page that was written while its conversation was being deleted. */
const FIRST_WAIT_MS = 30_000;
const LONGEST_WAIT_MS = 24 * 60 * 60_000;

export async function outlive(worker: WorkerState, conversation: Origin): Promise<void> {
  const { attempt, workflowExecution } = Context.current().info;
  const client = activityClient();
  const later = (reason: string): Error =>
    retryAfter(worker, 'StillNeeded', reason, Math.min(FIRST_WAIT_MS * 8 ** (attempt - 1), LONGEST_WAIT_MS));
  const found = await findConversation(client, conversation).catch((error: unknown) => {
    throw later(describeError(error));
  });
  const hasMovedToStore = (found?.memo?.[MEMO_KEY] as Memo | undefined)?.store !== undefined;
  if (found && !hasMovedToStore) throw later('The conversation still exists. Nothing is wrong.');

  // If the worker may not delete, the workflow completes instead, and retention erases it.
  const request = { namespace: client.options.namespace, workflowExecution };
  const isDeleted = await client.workflowService.deleteWorkflowExecution(request).catch(() => undefined);
  if (isDeleted) throw new CompleteAsyncError();
}
