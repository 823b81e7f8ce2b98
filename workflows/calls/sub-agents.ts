import { CancellationScope, CancelledFailure, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { AgentError } from '../../protocol/agent-error';
import type { ToolResult } from '../../protocol/internal/activities';
import type { ApprovalRequest } from '../../protocol/internal/signals';
import { MAX_DEPTH } from '../../protocol/limits';
import { cutResultText, errorResult } from '../../protocol/results';
import { resultOf, startAgent } from '../run-agent';
import { tell } from '../runtime/signals';
import type { Step } from '../state/conversation';
import { publishStatus } from '../state/status';
import { charge, remainingBudget } from '../step/budgets';
import { obtainDecision } from './approvals';

/** Context and budget flow down, a stop follows them, and usage and approvals come back up. */
export async function runSubAgent(
  step: Step,
  key: string,
  task: { agent: string; message: string; maxChars: number },
): Promise<ToolResult> {
  const { start, children } = step.conversation;
  const { agent, message } = task;
  const depth = (start.delegation?.depth ?? 0) + 1;
  if (depth > MAX_DEPTH)
    return errorResult(`Sub-agents can be nested ${MAX_DEPTH} deep, and no deeper. Do this task yourself.`);
  const turnScope = CancellationScope.current();
  if (turnScope.consideredCancelled) throw new CancelledFailure('Stopped');

  const id = `${workflowInfo().workflowId}/${agent}-${key}`;
  const approving = new CancellationScope();
  try {
    // A stop reaches the child as a signal, because a cancelled child could not report its usage.
    return await CancellationScope.nonCancellable(async () => {
      const escalate = (request: ApprovalRequest): void =>
        void approving
          .run(() => obtainDecision(step, request))
          .then((decision) => tell(id, 'verdict', decision), ignoreClosed);
      // Set first: after a lost worker, the child's signals can come before the news that it has started.
      children.set(id, { escalate });
      const child = await startAgent(
        { agent, message, context: start.context, delegation: { depth, ...remainingBudget(step) } },
        { id },
      );
      turnScope.cancelRequested.catch(() => (children.has(id) ? tell(id, 'stop') : undefined));

      const { text, usage } = await resultOf(child);
      charge(step, usage);
      return { type: 'result', content: cutResultText(text, task.maxChars) || '(no answer)' };
    });
  } catch (error) {
    if (!(error instanceof AgentError)) throw error;
    charge(step, error.usage);
    return errorResult(`The agent "${agent}" did not finish, and may have done part of the task: ${error.message}`);
  } finally {
    children.delete(id);
    approving.cancel();
    publishStatus(step.conversation);
  }
}

/** The child has ended, or the wait was cancelled because it has. Its result says how. */
function ignoreClosed(error: unknown): void {
  if (!(error instanceof TemporalFailure)) throw error;
}
