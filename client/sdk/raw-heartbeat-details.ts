// In Temporal SDK 1.28, `describe` gives a workflow's pending activities only as raw protobuf. So we decode their
// heartbeat details here, and build by hand the experimental serialization context that the worker encoded them with.
// Delete this file once `describe` decodes them.
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import type { SerializationContext } from '@temporalio/common';
import { decodeValue } from '../../protocol/sdk/entry-codec';

export type PendingActivity = NonNullable<WorkflowExecutionDescription['raw']['pendingActivities']>[number];

export function contextOf(client: Client, workflowId: string, { activityId }: PendingActivity): SerializationContext {
  const { namespace } = client.workflow.options;
  return { type: 'activity', namespace, workflowId, activityId: activityId ?? undefined, isLocal: false };
}

export async function decodeHeartbeatDetails<T>(
  client: Client,
  workflowId: string,
  activity: PendingActivity,
): Promise<T | undefined> {
  const [payload] = activity.heartbeatDetails?.payloads ?? [];
  const { loadedDataConverter } = client.workflow.options;
  return payload && decodeValue<T | undefined>(loadedDataConverter, payload, contextOf(client, workflowId, activity));
}
