// In Temporal SDK 1.28, a `Connection` accepts only 4 MB in one message, because its default of 128 MB is under a name
// that gRPC does not read. The server does not limit a page of history by bytes, so `fetchHistory` can exceed that. The
// SDK then takes the error for a busy server, and asks for the same page for a minute.
// Use `fetchHistory`, and delete this file, once a default connection can read any history.
import type { WorkflowHandle } from '@temporalio/client';
import type { ConversationWorkflow, Description } from '../conversation-workflow';
import type { Deadline } from '../waiting';

export type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];

/** A short history is read in the smallest pages. A longer one has larger pages, so that it takes no more requests. */
const REQUESTS = 128;
/** Large values come in runs of pages, so more of them are likely to follow such a page. */
const LARGE_PAGE_BYTES = 300_000;
/** Passes before the SDK's first retry, which then fails at once. */
const TRIAL_MS = 1500;
const LAST_TRY_MS = 15_000;

/** A closed run's events, in order. They end early if even the smallest page fails. */
export async function* eventsOf(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  { runId, historyLength }: Pick<Description, 'runId' | 'historyLength'>,
): AsyncGenerator<HistoryEvent> {
  const { client, id } = workflow;
  const run = { namespace: client.options.namespace, execution: { workflowId: id, runId } };
  // The server counts a page in writes, each of one or more events. It keeps a single write under 4 MB.
  const mostWrites = Math.ceil(historyLength / REQUESTS);
  let nextPageToken: Uint8Array | undefined;
  for (let writes = 1; nextPageToken?.length !== 0;) {
    const request = { ...run, maximumPageSize: writes, nextPageToken };
    const timeoutMs = writes > 1 ? TRIAL_MS : LAST_TRY_MS;
    const page = await workflow.call(deadline, () =>
      client
        .withDeadline(Date.now() + timeoutMs, () => client.workflowService.getWorkflowExecutionHistory(request))
        .catch(() => undefined),
    );
    if (!page && writes === 1) return;
    const events = page?.history?.events ?? [];
    writes = page && payloadBytes(events) < LARGE_PAGE_BYTES ? Math.min(2 * writes, mostWrites) : 1;
    if (page) nextPageToken = page.nextPageToken ?? new Uint8Array();
    yield* events;
  }
}

function payloadBytes(events: HistoryEvent[]): number {
  return events
    .map(
      (event) =>
        event.workflowExecutionSignaledEventAttributes?.input ?? event.activityTaskCompletedEventAttributes?.result,
    )
    .reduce((sum, encoded) => sum + (encoded?.payloads?.[0]?.data?.length ?? 0), 0);
}
