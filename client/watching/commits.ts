// Learns by long poll when a conversation's state may have changed. It changes only when a workflow task completes.
import { isOpen, positionOf, type ConversationWorkflow, type Description } from '../conversation-workflow';
import { historyTail } from '../sdk/history-tail';
import type { Deadline } from '../waiting';

/** Temporal answers within 20 seconds. One that takes this long was lost. */
const LONG_POLL_MS = 40_000;
/** In batches of events. A batch can hold a page of a large value, and a response must stay under 4 MB. */
const PAGE_SIZE = 3;
/** A reader who is this many events behind starts again from the end. */
const FAR_BEHIND = 12;

export interface Commit {
  description: Description;
  /** The history's length when the task started, if the description is known to show no later task. */
  taskStartedAt?: number;
}

/** Yields at once, and then after each commit, until the conversation has ended. It asks only while it is being read. */
export async function* commitsOf(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  pollingSlot: () => Promise<void>,
): AsyncGenerator<Commit | undefined, void> {
  const { client, id } = workflow;
  const once = <T>(call: () => Promise<T>): Promise<T | undefined> =>
    deadline.race((signal) => client.withAbortSignal(signal, call)).catch(() => undefined);
  let description: Description | undefined;

  // Temporal serves long polls last, so under a rate limit they fail first. Whatever makes one fail, we go on by
  // describing the workflow, more and more seldom. That also raises any error that is here to stay.
  for (let failures = 0; ;) {
    let token = await once(() => historyTail(client, id));
    const before = description;
    description = await workflow.describe(deadline);
    yield before && positionOf(before) === positionOf(description) ? undefined : { description };
    if (!isOpen(description)) return;

    let failed = !token;
    while (token) {
      const request = {
        namespace: client.options.namespace,
        execution: { workflowId: id },
        waitNewEvent: true,
        maximumPageSize: PAGE_SIZE,
        nextPageToken: token as Uint8Array,
      };
      const page = await once(() =>
        client.withDeadline(Date.now() + LONG_POLL_MS, () =>
          client.workflowService.getWorkflowExecutionHistory(request),
        ),
      );
      failed = !page;
      // A run that has ended gives no token.
      token = page?.nextPageToken?.length ? page.nextPageToken : undefined;
      if (!token) break;
      failures = 0;

      const events = page?.history?.events ?? [];
      const task = events.findLast((event) => event.workflowTaskCompletedEventAttributes);
      if (!task || Number(task.eventId) <= description.historyLength) {
        yield undefined;
        continue;
      }
      const { runId } = description;
      description = await workflow.describe(deadline);
      const behind =
        description.runId === runId ? description.historyLength - Number(events.at(-1)?.eventId) : Infinity;
      const startedAt = Number(task.workflowTaskCompletedEventAttributes?.startedEventId);
      yield { description, taskStartedAt: behind === 0 ? startedAt : undefined };
      if (!isOpen(description)) return;
      if (behind > FAR_BEHIND) break;
    }
    if (!failed) continue;
    await deadline.backOff(++failures);
    await pollingSlot();
  }
}
