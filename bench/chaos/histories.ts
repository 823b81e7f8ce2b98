// What Temporal recorded, read from the raw histories of every run, sub-agent and carrier.
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import { tsToMs } from '@temporalio/common/lib/time';
import type { Interrupted, Reply, ToolOutcome, ToolRequest } from '../../protocol/internal/activities';
import type { AgentInput } from '../../protocol/internal/input';
import { RELOADING } from '../../protocol/sdk/late-query';
import type { Attempt } from './ledger';
import { stampsIn } from './names';

type HistoryEvent = NonNullable<
  Awaited<ReturnType<ReturnType<Client['workflow']['getHandle']>['fetchHistory']>>['events']
>[number];

/** A Claude reply or a tool result that a workflow took. */
export interface Recorded {
  place: string;
  attempt: Attempt;
  /** None in an error result. */
  stamp?: string;
  error?: string;
  at: number;
}

export interface Workflow {
  id: string;
  type: string;
  status: string;
  rollovers: ('inline' | 'carrier')[];
  records: Recorded[];
  /** Requests that ended with only their usage recorded. The workflow made each again as a new activity. */
  interruptions: Attempt[];
  /** Workflow tasks that the workflow's own code failed, or could not replay. */
  failedTasks: string[];
}

/** Temporal's WorkflowTaskFailedCause: an unhandled failure in the worker, and non-determinism. */
const BUG_CAUSES = new Set([14, 24]);

/** The workflow and all that it started. Waits for any that is still open to end, until `deadline` aborts. */
export async function readFamily(client: Client, id: string, deadline: AbortSignal): Promise<Workflow[]> {
  const handle = client.workflow.getHandle(id);
  let description = await handle.describe().catch((error: unknown) => {
    if (!(error instanceof WorkflowNotFoundError)) throw error;
  });
  if (!description) return [];
  while (description.status.name === 'RUNNING' && !deadline.aborted) {
    await sleep(250);
    description = await handle.describe();
  }

  const { type, status } = description;
  const workflow: Workflow = {
    id,
    type,
    status: status.name,
    rollovers: [],
    records: [],
    interruptions: [],
    failedTasks: [],
  };
  const children: string[] = [];
  for (let runId: string | null | undefined = description.runId; runId;) {
    const events: HistoryEvent[] = (await client.workflow.getHandle(id, runId).fetchHistory()).events ?? [];
    for (const event of events) {
      const completion = completionIn(event, events, runId);
      if (completion?.value?.type === 'interrupted') workflow.interruptions.push(completion.attempt);
      else if (completion) workflow.records.push(...recordsIn(completion));
      const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId;
      if (child) children.push(child);
      const failed = event.workflowTaskFailedEventAttributes;
      const message = failed?.failure?.message ?? '';
      if (BUG_CAUSES.has(failed?.cause ?? 0) && message !== RELOADING) workflow.failedTasks.push(message);
    }
    const started = events[0]?.workflowExecutionStartedEventAttributes;
    const { handover } = decode<AgentInput>(started?.input);
    if (handover) workflow.rollovers.push('inline' in handover.state ? 'inline' : 'carrier');
    runId = started?.continuedExecutionRunId;
  }

  const family = [workflow];
  for (const child of children) family.push(...(await readFamily(client, child, deadline)));
  return family;
}

interface Completion {
  attempt: Attempt;
  at: number;
  request: Partial<ToolRequest>;
  value?: Reply | Interrupted | ToolOutcome;
}

function completionIn(event: HistoryEvent, events: HistoryEvent[], runId: string): Completion | undefined {
  const completed = event.activityTaskCompletedEventAttributes;
  if (!completed) return undefined;
  const scheduled = events[Number(completed.scheduledEventId) - 1]?.activityTaskScheduledEventAttributes;
  const started = events[Number(completed.startedEventId) - 1]?.activityTaskStartedEventAttributes;
  const attempt = { runId, activityId: scheduled?.activityId ?? '', number: started?.attempt ?? 0 };
  const { value } = decode<Pick<Completion, 'value'>>(completed.result);
  return { attempt, at: tsToMs(event.eventTime), request: decode<ToolRequest>(scheduled?.input), value };
}

function recordsIn({ attempt, at, request, value }: Completion): Recorded[] {
  if (value?.type === 'reply') {
    const [place = '', stamp] = value.content.find((block) => block.type === 'text')?.text.split(' ') ?? [];
    return [{ place, attempt, stamp, at }];
  }
  if (value?.type !== 'result') return [];
  const { place } = (request.call?.input ?? {}) as { place: string };
  const error = value.isError ? (value.content as string) : undefined;
  return [{ place, attempt, stamp: stampsIn(value)[0], error, at }];
}

function decode<T>(carrier: { payloads?: Payload[] | null } | null | undefined): Partial<T> {
  const [payload] = carrier?.payloads ?? [];
  return (payload && defaultPayloadConverter.fromPayload<T>(payload)) ?? {};
}
