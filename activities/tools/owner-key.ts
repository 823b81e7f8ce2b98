// Whose conversation an activity works for. A call's request does not say, so we read the workflow's memo.
import { Context } from '@temporalio/activity';
import { WorkflowNotFoundError, type WorkflowExecutionDescription } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { AGENT_WORKFLOW, MEMO_KEY, type Memo } from '../../protocol/public';
import { activityClient } from '../sdk/context-client';
import { abortWithAttempt } from '../sdk/ignored-abort-signal';

interface Run {
  workflowId?: string | null;
  runId?: string | null;
}

const DESCRIBE_TIMEOUT_MS = 10_000;

/** By run id. A conversation's id would not do, since another owner can use it again after a delete. */
const known = new LRUCache<string, string>({ max: 5000 });

/** A key that only one owner's conversations have. One with no owner gets its own, which its sub-agents share. */
export async function ownerKey(): Promise<string> {
  const { namespace, workflowExecution } = Context.current().info;
  const run = workflowExecution!;
  const key = known.get(run.runId) ?? JSON.stringify([namespace, await ownerOf(await describe(run))]);
  known.set(run.runId, key);
  return key;
}

async function ownerOf(own: WorkflowExecutionDescription): Promise<{ owner: string } | { firstRunId: string }> {
  const owner = (own.memo?.[MEMO_KEY] as Memo | undefined)?.owner;
  if (owner !== undefined) return { owner };
  const parent = own.parentExecution && (await describe(own.parentExecution).catch(ignoreMissing));
  // A host's workflow may run agents for many users, so only an agent passes its key on.
  if (parent?.type === AGENT_WORKFLOW) return ownerOf(parent);
  return { firstRunId: own.raw.workflowExecutionInfo?.firstRunId || own.runId };
}

function describe({ workflowId, runId }: Run): Promise<WorkflowExecutionDescription> {
  const client = activityClient();
  return client.withDeadline(Date.now() + DESCRIBE_TIMEOUT_MS, () =>
    abortWithAttempt(() => client.workflow.getHandle(workflowId ?? '', runId ?? undefined).describe()),
  );
}

function ignoreMissing(error: unknown): undefined {
  if (error instanceof WorkflowNotFoundError) return undefined;
  throw error;
}
