// Temporal can wait for a history's next event, but only for a reader who has paged through all the earlier ones. It
// has no way to start at the end. A wait for the closing event, though, returns a token for the end when it gives up,
// and it gives up a second before its deadline.
// Delete this file once a history can be read from an event id, or `describe` can wait for a change.
import type { Client } from '@temporalio/client';

const CLOSE_EVENT_ONLY = 2;
const GIVES_UP_AT_ONCE_MS = 1000;

/** A page token for the events that the workflow's latest run will add. Nothing if that run has ended. */
export async function historyTail(client: Client, workflowId: string): Promise<Uint8Array | undefined> {
  const { nextPageToken } = await client.withDeadline(Date.now() + GIVES_UP_AT_ONCE_MS, () =>
    client.workflowService.getWorkflowExecutionHistory({
      namespace: client.options.namespace,
      execution: { workflowId },
      waitNewEvent: true,
      historyEventFilterType: CLOSE_EVENT_ONLY,
    }),
  );
  return nextPageToken?.length ? nextPageToken : undefined;
}
