// Temporal's worker holds heartbeats back for most of the heartbeat timeout, which would delay live text and stops by
// seconds. In SDK 1.28 that throttle can be lowered only for a whole worker, the host application's activities
// included. So we also use the client calls that are meant for activities which complete outside a worker, and build
// by hand the experimental serialization context that the worker would give a payload codec.
// Delete this file once an activity can set its own throttle.
import { Context } from '@temporalio/activity';
import type { ActivitySerializationContext } from '@temporalio/common';
import { activityClient } from './context-client';

/** After a heartbeat, a worker with default options holds the next one back for this long. */
export function workerThrottleMs(heartbeatTimeoutMs: number): number {
  return Math.min(heartbeatTimeoutMs * 0.8, 60_000);
}

export function activityContext(): ActivitySerializationContext {
  const { namespace, activityId, workflowExecution } = Context.current().info;
  return { type: 'activity', namespace, activityId, workflowId: workflowExecution?.workflowId, isLocal: false };
}

/** Throws `ActivityCancelledError` or `ActivityNotFoundError` if the server no longer wants this attempt. */
export function heartbeatNow(details: unknown): Promise<void> {
  const { taskToken, heartbeatTimeoutMs } = Context.current().info;
  return withOwnSignal(heartbeatTimeoutMs || 10_000, () =>
    activityClient().activity.heartbeat(taskToken, details, { serializationContext: activityContext() }),
  );
}

/** Confirms a cancellation that `heartbeatNow` learned of, and that the worker may not know of yet. */
export function reportCancellation(): Promise<void> {
  return withOwnSignal(5000, () => activityClient().activity.reportCancellation(Context.current().info.taskToken));
}

/** These calls must get through even after the attempt's signal has aborted. */
function withOwnSignal(timeoutMs: number, call: () => Promise<void>): Promise<void> {
  const client = activityClient();
  return client.withAbortSignal(new AbortController().signal, () => client.withDeadline(Date.now() + timeoutMs, call));
}
