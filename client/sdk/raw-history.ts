// In Temporal SDK 1.28, a history's events come only as raw protobuf. So we decode their payloads here, and build by hand
// the experimental serialization context that each was encoded with.
// Delete this file once the SDK decodes a history.
import type { SerializationContext } from '@temporalio/common';
import { decodeArrayFromPayloads } from '@temporalio/common/internal/internal-non-workflow';
import type { ConversationWorkflow } from '../conversation-workflow';
import type { HistoryEvent } from './history-pages';

type Payloads = NonNullable<HistoryEvent['workflowExecutionSignaledEventAttributes']>['input'];

/** The inputs, signals and results in a run's events, in order. It leaves out what this client cannot decode. */
export async function* recordedValues(
  workflow: ConversationWorkflow,
  events: AsyncIterable<HistoryEvent>,
): AsyncGenerator {
  const { namespace, loadedDataConverter } = workflow.client.workflow.options;
  const own = { namespace, workflowId: workflow.id };
  const decode = (encoded: Payloads, context: SerializationContext): Promise<unknown[]> =>
    decodeArrayFromPayloads(loadedDataConverter, encoded?.payloads, context).catch(() => []);
  const activityIds = new Map<string, string | undefined>();

  for await (const event of events) {
    const received = event.workflowExecutionStartedEventAttributes ?? event.workflowExecutionSignaledEventAttributes;
    const scheduled = event.activityTaskScheduledEventAttributes;
    const completed = event.activityTaskCompletedEventAttributes;
    const child = event.childWorkflowExecutionCompletedEventAttributes;
    const local = event.markerRecordedEventAttributes?.details;
    if (received) yield* await decode(received.input, { type: 'workflow', ...own });
    if (scheduled) activityIds.set(String(event.eventId), scheduled.activityId ?? undefined);
    if (completed) {
      const activityId = activityIds.get(String(completed.scheduledEventId));
      yield* await decode(completed.result, { type: 'activity', ...own, activityId, isLocal: false });
    }
    if (child) {
      const workflowId = child.workflowExecution?.workflowId ?? '';
      yield* await decode(child.result, { type: 'workflow', namespace, workflowId });
    }
    if (local?.result)
      yield* await decode(local.result, { type: 'activity', ...own, activityId: localId(local.data), isLocal: true });
  }
}

/** The worker's Rust core writes this part of a local activity's marker, as JSON and with no codec. */
function localId(data: Payloads): string | undefined {
  return /"activity_id":"([^"]*)"/.exec(Buffer.from(data?.payloads?.[0]?.data ?? []).toString())?.[1];
}
