// In Temporal SDK 1.28, `describe` gives a workflow's pending activities only as raw protobuf. So we decode their
// heartbeat details here, and build by hand the experimental serialization context that the worker encoded them with.
// Delete this file once `describe` decodes them.
import type { Client, WorkflowExecutionDescription } from '@temporalio/client';
import type { Payload, SerializationContext } from '@temporalio/common';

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
  let payloads: Payload[] = activity.heartbeatDetails?.payloads ?? [];
  if (payloads.length === 0) return undefined;
  const { loadedDataConverter } = client.workflow.options;
  const context = contextOf(client, workflowId, activity);
  for (const codec of loadedDataConverter.payloadCodecs.toReversed()) payloads = await codec.decode(payloads, context);
  return loadedDataConverter.payloadConverter.fromPayload<T | undefined>(payloads[0] as Payload, context);
}
