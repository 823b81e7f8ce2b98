import { CancellationScope, CancelledFailure, TemporalFailure } from '@temporalio/workflow';
import { AgentError } from '../../protocol/agent-error';
import type { ToolResult } from '../../protocol/internal/activities';
import type { Verdict, WaitRequest } from '../../protocol/internal/waits';
import { MAX_DEPTH } from '../../protocol/limits';
import { cutResultText, errorResult } from '../../protocol/results';
import { childId } from '../runtime/child-id';
import { signalIfOpen } from '../runtime/signals';
import { obtainDecision } from './approvals';
import { resultOf, startAgent } from './child-agent';
import { obtainResult } from './outside-work';
import type { Job } from './tool-activity';

/** The sub-agent gets the context, a share of the budget and any stop. It sends back its usage and its waits. */
export async function runSubAgent(
  { step, key, call, tool, shares }: Job,
  task: { agent: string; message: string; maxChars: number },
): Promise<ToolResult> {
  const { subAgents } = step.conversation;
  const { start } = step.conversation.state;
  const { agent, message } = task;
  const depth = (start.delegation?.depth ?? 0) + 1;
  if (depth > MAX_DEPTH)
    return errorResult(`Sub-agents can be nested ${MAX_DEPTH} deep, and no deeper. Do this task yourself.`);
  const turnScope = CancellationScope.current();
  if (turnScope.consideredCancelled) throw new CancelledFailure('Stopped');

  const id = childId(agent, key);
  const share = shares.take();
  const waiting = new CancellationScope();
  try {
    // A stop reaches the child as a signal, because a cancelled child could not report its usage.
    return await CancellationScope.nonCancellable(async () => {
      const obtain = (request: WaitRequest): Promise<Verdict> =>
        'waiting' in request
          ? obtainResult(step, request, () => signalIfOpen(id, 'listed', { id: request.waiting.id }))
          : obtainDecision(step, request);
      const escalate = (request: WaitRequest): void =>
        void waiting
          .run(() => obtain(request))
          .then((verdict) => signalIfOpen(id, 'verdict', forSubAgent(verdict)), ignoreClosed);
      // Added first. After a lost worker, the child's signals can arrive before the event that says it has started.
      subAgents.add(id, escalate);
      const child = await startAgent(
        { agent, message, context: start.context, delegation: { depth, ...share } },
        { id },
      );
      step.conversation.turnLog.noteSubAgent(step.turn.id, step.number, key, id);
      step.conversation.journal.logSubAgent(step.turn.id, {
        type: 'sub_agent',
        step: step.number,
        id: call.id,
        tool: tool.name,
        agent,
        conversationId: id,
      });
      turnScope.cancelRequested.catch(() => (subAgents.get(id) ? signalIfOpen(id, 'stop') : undefined));

      const { text, usage } = await resultOf(child);
      step.conversation.charge(usage);
      return { type: 'result', content: cutResultText(text, task.maxChars) || '(no answer)' };
    });
  } catch (error) {
    if (!(error instanceof AgentError)) throw error;
    step.conversation.charge(error.usage);
    return errorResult(`The agent "${agent}" did not finish, and may have done part of the task: ${error.message}`);
  } finally {
    shares.release(share);
    waiting.cancel();
    subAgents.remove(id);
  }
}

function forSubAgent(verdict: Verdict): Verdict {
  return verdict.verdict === 'approved' && verdict.input !== undefined ? { ...verdict, verdict: 'edited' } : verdict;
}

/** The wait for a verdict fails when the child ends. That needs no handling, since the child's result reports it. */
function ignoreClosed(error: unknown): void {
  if (!(error instanceof TemporalFailure)) throw error;
}
