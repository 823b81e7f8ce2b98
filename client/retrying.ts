// What Temporal is retrying for a conversation, and why. A workflow cannot see its own retries, but `describe` can.
import { WorkflowNotFoundError } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import type { Activities } from '../protocol/internal/activities';
import { CARRIER_WORKFLOW } from '../protocol/internal/signals';
import { AGENT_WORKFLOW, type ConversationState } from '../protocol/public';
import { RELOADING } from '../protocol/sdk/late-query';
import { ConversationWorkflow, isOpen, memoOf, type Description } from './conversation-workflow';
import { reasonOf } from './errors';
import { decodeLastFailure, decodeTaskFailure } from './sdk/raw-failures';
import type { Deadline } from './waiting';

type Retry = NonNullable<ConversationState['retrying']>[number];

const ACTIVITIES: Record<string, string> = {
  'claudeAgent.pin': 'loading the agent',
  'claudeAgent.ask': 'a request to Claude',
  'claudeAgent.checkBatch': 'checking a batch',
  'claudeAgent.checkMessage': 'onMessage',
  'claudeAgent.checkAnswer': 'checking an answer to a waiting call',
  'claudeAgent.turnEnded': 'onTurnEnd',
  'claudeAgent.tool': 'a tool call',
  'claudeAgent.notify': 'onApprovalRequest',
  'claudeAgent.summarize': 'a summary',
  'claudeAgent.archive': 'onCompact',
  'claudeAgent.copy': 'copying the state',
  'claudeAgent.openStore': 'opening the store',
  'claudeAgent.writePart': 'archiving a part of the log',
  'claudeAgent.writeHead': 'storing the conversation',
} satisfies Partial<Record<keyof Activities, string>>;

/** Temporal's `PENDING_ACTIVITY_STATE_CANCEL_REQUESTED`. Such an activity gets no further attempt. */
const CANCEL_REQUESTED = 3;
/** Only signals follow a failed task in the history, so the failure is near its end. */
const LATEST_EVENTS = 20;

/** Makes one request for each running child workflow, and one for a workflow task that has failed. */
export async function retriesOf(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  description: Description,
): Promise<Retry[]> {
  if (!isOpen(description)) return [];
  const retries = [
    ...(await taskRetries(workflow, deadline, description)),
    ...(await activityRetries(workflow, description)),
  ];
  for (const { workflowId } of description.raw.pendingChildren ?? [])
    retries.push(...(await childRetries(new ConversationWorkflow(workflow.client, workflowId ?? ''), deadline)));
  return retries;
}

export function describeRetry({ what, attempt, reason }: Retry): string {
  return `${what} (attempt ${attempt}): ${reason}`;
}

function activityRetries({ client, id }: ConversationWorkflow, { raw }: Description): Promise<Retry[]> {
  const failed = raw.pendingActivities?.filter(
    ({ lastFailure, state }) => lastFailure && Number(state) !== CANCEL_REQUESTED,
  );
  return Promise.all(
    (failed ?? []).map(async (activity) => {
      const name = activity.activityType?.name ?? '';
      const failure = await decodeLastFailure(client, id, activity);
      // A worker with a codec keeps the reason out of the message.
      const sealed = failure instanceof ApplicationFailure ? failure.details?.[0] : undefined;
      const reason = typeof sealed === 'string' ? sealed : reasonOf(failure);
      return { what: ACTIVITIES[name] ?? name, reason, attempt: activity.attempt ?? 1 };
    }),
  );
}

async function taskRetries(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  { raw, runId }: Description,
): Promise<Retry[]> {
  const attempt = raw.pendingWorkflowTask?.attempt ?? 1;
  if (attempt <= 1) return [];
  const { client, id } = workflow;
  const request = {
    namespace: client.options.namespace,
    execution: { workflowId: id, runId },
    maximumPageSize: LATEST_EVENTS,
  };
  // The reason is not worth failing `state()` for. The page may, for one, be larger than the connection allows.
  const page = await workflow.call(deadline, () =>
    client.workflowService.getWorkflowExecutionHistoryReverse(request).catch(() => undefined),
  );
  const latest = page?.history?.events?.find(
    (event) => event.workflowTaskFailedEventAttributes ?? event.workflowTaskTimedOutEventAttributes,
  );
  const failure = latest?.workflowTaskFailedEventAttributes?.failure;
  const reason = failure
    ? reasonOf(await decodeTaskFailure(client, id, failure))
    : latest?.workflowTaskTimedOutEventAttributes
      ? 'No worker finished it in time.'
      : "The reason is in the workflow's history.";
  // The guard against late queries fails one task on purpose.
  return attempt === 2 && reason.includes(RELOADING) ? [] : [{ what: 'a workflow task', reason, attempt }];
}

async function childRetries(child: ConversationWorkflow, deadline: Deadline): Promise<Retry[]> {
  try {
    const description = await child.call(deadline, (handle) => handle.describe());
    const retries = await retriesOf(child, deadline, description);
    return retries.map((retry) => ({ ...retry, what: `${retry.what} in ${nameOf(description)}` }));
  } catch (error) {
    // Its parent has asked for it, and it has yet to start.
    if (error instanceof WorkflowNotFoundError) return [];
    throw error;
  }
}

function nameOf(child: Description): string {
  if (child.type === CARRIER_WORKFLOW) return 'the carrier';
  if (child.type !== AGENT_WORKFLOW) return `the workflow ${child.type}`;
  // A sub-agent has no memo until a worker has loaded it.
  const agent = memoOf(child)?.agent;
  return agent === undefined ? 'a sub-agent' : `the sub-agent ${agent}`;
}
