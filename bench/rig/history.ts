import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowExecutionInfo } from '@temporalio/client';

/** Temporal's own count for a closed workflow, over all its runs, their carriers and the parts of its log. */
export async function historyOf(client: Client, id: string): Promise<{ bytes: number; events: number; runs: number }> {
  const { runId: lastRun } = await client.workflow.getHandle(id).describe();
  // The list lags a little behind the workflows.
  for (; ; await sleep(100)) {
    const runs: WorkflowExecutionInfo[] = [];
    for await (const run of client.workflow.list({ query: `WorkflowId STARTS_WITH '${id}'` })) runs.push(run);
    const isUnfinished = runs.some(({ closeTime, type }) => !closeTime && type !== 'claudeAgentLogPart');
    if (isUnfinished || !runs.some(({ runId }) => runId === lastRun)) continue;
    const described = await Promise.all(
      runs.map(({ workflowId, runId }) => client.workflow.getHandle(workflowId, runId).describe()),
    );
    return {
      bytes: described.reduce((sum, { historySize }) => sum + (historySize ?? NaN), 0),
      events: described.reduce((sum, { historyLength }) => sum + historyLength, 0),
      runs: runs.filter(({ workflowId }) => workflowId === id).length,
    };
  }
}
