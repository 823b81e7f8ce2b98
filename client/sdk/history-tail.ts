// Temporal can wait for a history's next event, but only for a reader who has paged through all the earlier ones. It
// has no way to start at the end. A wait for the closing event, though, returns a token for the end when it gives up,
// and it gives up a second before its deadline.
// Delete this file once a history can be read from an event id, or `describe` can wait for a change.
import type { Client } from '@temporalio/client';
import type { History } from '@temporalio/common/proto-utils';

const CLOSE_EVENT_ONLY = 2;
const GIVES_UP_AT_ONCE_MS = 1000;
/** Temporal answers within 20 seconds. A poll that takes this long was lost. */
const LONG_POLL_MS = 40_000;
/** In batches of events. A batch can hold a page of a large value, and a response must stay under 4 MB. */
const PAGE_SIZE = 3;

export type Events = NonNullable<History['events']>;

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

/** Waits for the events after `token`, and gives none if it has waited long enough. A run's last page has no token. */
export async function nextEvents(
  client: Client,
  workflowId: string,
  token: Uint8Array,
): Promise<{ events: Events; token?: Uint8Array }> {
  const { history, nextPageToken } = await client.withDeadline(Date.now() + LONG_POLL_MS, () =>
    client.workflowService.getWorkflowExecutionHistory({
      namespace: client.options.namespace,
      execution: { workflowId },
      waitNewEvent: true,
      maximumPageSize: PAGE_SIZE,
      nextPageToken: token,
    }),
  );
  return { events: history?.events ?? [], token: nextPageToken?.length ? nextPageToken : undefined };
}

/**
 * Server 1.31 adds to a page the events that came while it read that page. It adds one more page of them at most,
 * but its token skips them all.
 */
export function mayHaveSkippedEvents(events: Events): boolean {
  return events.length > PAGE_SIZE;
}
