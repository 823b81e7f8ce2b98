// In Temporal SDK 1.28, `describe` and the history give failures only as raw protobuf, and the function that decodes one
// with a client's codecs and failure converter is internal.
// Delete this file once the SDK decodes them.
import type { Client } from '@temporalio/client';
import type { ProtoFailure } from '@temporalio/common';
import { decodeOptionalFailureToOptionalError } from '@temporalio/common/internal/internal-non-workflow';
import { contextOf, type PendingActivity } from './raw-heartbeat-details';

export function decodeLastFailure(
  client: Client,
  workflowId: string,
  activity: PendingActivity,
): Promise<Error | undefined> {
  const { loadedDataConverter } = client.workflow.options;
  return decodeOptionalFailureToOptionalError(
    loadedDataConverter,
    activity.lastFailure,
    contextOf(client, workflowId, activity),
  );
}

export function decodeTaskFailure(
  client: Client,
  workflowId: string,
  failure: ProtoFailure,
): Promise<Error | undefined> {
  const { namespace, loadedDataConverter } = client.workflow.options;
  return decodeOptionalFailureToOptionalError(loadedDataConverter, failure, {
    type: 'workflow',
    namespace,
    workflowId,
  });
}
