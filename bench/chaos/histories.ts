// What Temporal recorded, read from the raw histories of every run, sub-agent and carrier.
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { readInput } from '../../dist/past';
import { workflowCode } from '../../dist/worker/workflow-bundle';
import type { AgentInput } from '../../protocol/internal/input';
import { RELOADING } from '../../protocol/sdk/late-query';
import { isOldRelease } from './names';
import type { Attempt } from './ledger';
import { decode, readActivities, type HistoryEvent, type Recorded } from './records';

export interface Workflow {
  id: string;
  type: string;
  status: string;
  /** The code with which it failed. */
  failure?: string;
  rollovers: ('inline' | 'carrier')[];
  records: Recorded[];
  /** Requests that gave no reply that the turn could use. The workflow made each again as a new activity. */
  interruptions: Attempt[];
  /** Workflow tasks that the workflow's own code failed, or could not replay. */
  failedTasks: { reason: string; worker: string }[];
  /** Tasks that a worker could not go on with from its cache, although the whole history replays. */
  staleCaches?: number;
}

/** Temporal's WorkflowTaskFailedCause: an unhandled failure in the worker, and non-determinism. */
const [UNHANDLED_FAILURE, NON_DETERMINISM] = [14, 24];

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
  const runs: Parameters<typeof readActivities>[0] = [];
  for (let runId: string | null | undefined = description.runId; runId;) {
    const events: HistoryEvent[] = (await client.workflow.getHandle(id, runId).fetchHistory()).events ?? [];
    runs.push({ runId, events });
    for (const event of events) {
      const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId;
      if (child) children.push(child);
      const { failure } = event.workflowExecutionFailedEventAttributes ?? {};
      if (failure) workflow.failure = failure.applicationFailureInfo?.type ?? undefined;
      const failed = event.workflowTaskFailedEventAttributes;
      const [reason, worker] = [failed?.failure?.message ?? '', failed?.identity ?? ''];
      const cause: number = failed?.cause ?? 0;
      if (reason === RELOADING || (cause !== UNHANDLED_FAILURE && cause !== NON_DETERMINISM)) continue;
      if (cause === NON_DETERMINISM && !isOldRelease(worker) && (await replays(id, events)))
        workflow.staleCaches = (workflow.staleCaches ?? 0) + 1;
      else workflow.failedTasks.push({ reason, worker });
    }
    const started = events[0]?.workflowExecutionStartedEventAttributes;
    const { handover } = readInput(decode<AgentInput>(started?.input) as AgentInput);
    if (handover) workflow.rollovers.push('inline' in handover.saved ? 'inline' : 'carrier');
    runId = started?.continuedExecutionRunId;
  }

  const family = [{ ...workflow, ...readActivities(runs) }];
  for (const child of children) family.push(...(await readFamily(client, child, deadline)));
  return family;
}

async function replays(id: string, events: HistoryEvent[]): Promise<boolean> {
  return Worker.runReplayHistory(await workflowCode({}), { events }, id).then(
    () => true,
    () => false,
  );
}
