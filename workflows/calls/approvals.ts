// A call that waits for a person.
import { CancellationScope, isCancellation, log } from '@temporalio/workflow';
import type { ToolResult } from '../../protocol/internal/activities';
import type { ApprovalRequest, Verdict } from '../../protocol/internal/waits';
import { blocksOf, type ResultContent } from '../../protocol/messages';
import { DENIAL_STARTS } from '../../protocol/notices';
import type { Approval, Decision } from '../../protocol/public';
import { runActivity } from '../runtime/activities';
import { hasFix } from '../runtime/fixes';
import { parentIdOf, type Step } from '../step/step';
import { askParent, untilVerdict } from './waits';

export function awaitDecision(
  step: Step,
  call: Pick<Approval, 'id' | 'tool' | 'callId' | 'input'>,
  timeoutMs?: number,
): Promise<Decision> {
  const { agent } = step.conversation.state.start;
  const now = Date.now();
  const expiresAt = timeoutMs === undefined ? undefined : new Date(now + timeoutMs).toISOString();
  return obtainDecision(step, {
    approval: { ...call, agent, requestedAt: new Date(now).toISOString(), expiresAt },
    agents: [],
  });
}

/** For this agent's own request, or a sub-agent's. */
export function obtainDecision(step: Step, { approval, agents, hookOwner }: ApprovalRequest): Promise<Decision> {
  const { agent } = step.conversation.state.start;
  hookOwner ??= step.definition.hooks?.includes('onApprovalRequest') ? agent : undefined;
  const request = { approval, agents: [...agents, agent], hookOwner };
  const parentId = parentIdOf(step.conversation);
  return parentId ? askParent(step.conversation, { parentId, request, take: toDecision }) : askPeople(step, request);
}

function toDecision(verdict: Verdict): Decision {
  if (verdict.verdict !== 'edited') return verdict as Decision;
  return { ...verdict, verdict: hasFix('edited-approvals') ? 'approved' : 'denied' };
}

function askPeople(step: Step, request: ApprovalRequest): Promise<Decision> {
  const { conversation, turn, number } = step;
  const { waits, journal } = conversation;
  journal.log(turn.id, { type: 'approval', step: number, ...request.approval });
  const wait = waits.begin(request);
  const notifying = new CancellationScope();
  void notifying.run(() => notify(step, request));
  return untilVerdict(conversation, wait, () => {
    if (wait.verdict) journal.log(turn.id, { type: 'decision', step: number, ...(wait.verdict as Decision) });
    notifying.cancel();
    waits.end(wait);
  }) as Promise<Decision>;
}

async function notify(
  { conversation, definition }: Step,
  { approval, agents, hookOwner }: ApprovalRequest,
): Promise<void> {
  const key = `approval-${approval.id}`;
  const options = { summary: `Ask for approval of ${approval.tool}`, heartbeatTimeout: definition.heartbeatTimeoutMs };
  try {
    const request = { key, agents, hookOwner, context: conversation.state.start.context };
    await conversation.held.untilAfter(runActivity('claudeAgent.notify', request, options), key, approval);
  } catch (error) {
    if (!isCancellation(error)) log.error('onApprovalRequest failed for good', { approvalId: approval.id });
  }
}

export function describeDenial({ verdict, reason }: Decision): string {
  const [denied, expired] = DENIAL_STARTS;
  if (verdict === 'expired') return `${expired}, so it was denied and did not run.`;
  return `${denied}, so it did not run.${reason ? ` Their reason: ${reason}` : ''}`;
}

/** Claude would otherwise tell the user that it did what it asked for. */
export function withEditNotice({ content, isError, declined }: ToolResult, input: unknown): ToolResult {
  const notice = `[A person changed this call's input before approving it, to: ${JSON.stringify(input)}]`;
  const blocks = (): ResultContent => [...blocksOf(notice), ...blocksOf(content)] as ResultContent;
  return {
    type: 'result',
    content: typeof content === 'string' ? `${notice}\n\n${content}` : blocks(),
    isError,
    declined,
  };
}
