import type { Client } from '@temporalio/client';
import { AGENT_WORKFLOW, SEARCH_ATTRIBUTES, type Status } from '../protocol/public';
import { AgentError } from '../protocol/agent-error';
import { isOpen, memoOf } from './conversation-workflow';
import { request, type WaitOptions } from './waiting';

export interface ListOptions extends WaitOptions {
  status?: Status;
  agent?: string;
  /** Default: all. */
  limit?: number;
}

export interface ConversationSummary {
  id: string;
  /** For a run that `AgentClient` did not start, this is absent until a worker has loaded the run. */
  agent?: string;
  status: Status;
  /** When its latest run began. */
  startedAt: Date;
  closedAt?: Date;
}

const STATUSES: Status[] = ['idle', 'running', 'needs_approval', 'waiting', 'blocked', 'closed'];

/** With no `taskQueue`, lists the conversations of the whole namespace. */
export function listConversations(
  client: Client,
  taskQueue: string | undefined,
  searchAttributes: boolean,
  options: ListOptions,
): Promise<ConversationSummary[]> {
  return request('Temporal', options, (deadline) =>
    deadline.retry((signal) =>
      client.withAbortSignal(signal, () => scan(client, taskQueue, searchAttributes, options)),
    ),
  );
}

async function scan(
  client: Client,
  taskQueue: string | undefined,
  searchAttributes: boolean,
  { status, agent, limit = Infinity }: ListOptions,
): Promise<ConversationSummary[]> {
  if (status !== undefined && !STATUSES.includes(status)) {
    throw new AgentError({ code: 'invalid_input', message: `status must be one of ${STATUSES.join(', ')}.` });
  }
  const clauses = [`WorkflowType = '${AGENT_WORKFLOW}'`, "ExecutionStatus != 'ContinuedAsNew'"];
  if (status !== undefined) clauses.push(`ExecutionStatus ${status === 'closed' ? '!=' : '='} 'Running'`);
  // A run that no worker has loaded yet has no search attributes, and counts as running.
  if (searchAttributes && status !== undefined && status !== 'closed' && status !== 'running') {
    clauses.push(`${SEARCH_ATTRIBUTES.status} = '${status}'`);
  }
  // Only text that cannot be read as syntax goes into the query. The loop below checks the rest.
  if (/^[\w.-]+$/.test(taskQueue ?? '')) clauses.push(`TaskQueue = '${taskQueue}'`);

  const found = new Map<string, ConversationSummary>();
  for await (const execution of client.workflow.list({ query: clauses.join(' AND ') })) {
    if (found.size >= limit) break;
    const memo = memoOf(execution);
    const summary: ConversationSummary = {
      id: execution.workflowId,
      agent: memo?.agent,
      status: isOpen(execution) ? (memo?.status ?? 'running') : 'closed',
      startedAt: execution.startTime,
      closedAt: execution.closeTime,
    };
    const wanted =
      (taskQueue ?? execution.taskQueue) === execution.taskQueue &&
      (status ?? summary.status) === summary.status &&
      (agent ?? summary.agent) === summary.agent;
    // A reset leaves an older, terminated run under the same id.
    if (wanted && !found.has(summary.id)) found.set(summary.id, summary);
  }
  return [...found.values()].sort((a, b) => b.startedAt.getTime() - a.startedAt.getTime());
}
