// A call that waits for a person. Sub-agents pass their requests up, so that only the top-level workflow decides.
import {
  CancellationScope,
  condition,
  getExternalWorkflowHandle,
  isCancellation,
  log,
  workflowInfo,
} from '@temporalio/workflow';
import type { ApprovalRequest, Signals } from '../../protocol/internal/signals';
import type { Approval, Decision } from '../../protocol/public';
import { runActivity } from '../runtime/activities';
import { signalPages } from '../runtime/signals';
import type { Conversation } from '../state/conversation';
import { parentIdOf, type Step } from '../step/step';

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
  return parentId ? askParent(step.conversation, parentId, request) : askPeople(step, request);
}

async function askParent({ approvals }: Conversation, parentId: string, request: ApprovalRequest): Promise<Decision> {
  const { id } = request.approval;
  const parent = getExternalWorkflowHandle(parentId);
  const escalation: Signals['escalate'] = {
    childId: workflowInfo().workflowId,
    request: await signalPages(parent, request),
  };
  await parent.signal('escalate', escalation);
  await condition(() => approvals.hasFromParent(id));
  return approvals.takeFromParent(id);
}

async function askPeople(step: Step, request: ApprovalRequest): Promise<Decision> {
  const { conversation, turn, number } = step;
  const { approvals, journal } = conversation;
  const { approval } = request;
  const { id, tool, expiresAt } = approval;
  journal.log(turn.id, { type: 'approval', step: number, ...approval });
  approvals.beginWait(approval);
  const notifying = new CancellationScope();
  void notifying.run(() => notify(step, request));
  try {
    const decided = (): boolean => !approvals.find(id);
    if (expiresAt === undefined) await condition(decided);
    else await condition(decided, Math.max(Date.parse(expiresAt) - Date.now(), 1), { summary: `Approval of ${tool}` });
    const decision = approvals.decisionOn(id) ?? approvals.decide({ id }, 'expired');
    journal.log(turn.id, { type: 'decision', step: number, ...decision });
    return decision;
  } finally {
    notifying.cancel();
    approvals.endWait(id);
  }
}

async function notify(
  { conversation, definition }: Step,
  { approval, agents, hookOwner }: ApprovalRequest,
): Promise<void> {
  const key = `approval-${approval.id}`;
  const options = { summary: `Ask for approval of ${approval.tool}`, heartbeatTimeout: definition.heartbeatTimeoutMs };
  try {
    await conversation.holding(key, approval, () =>
      runActivity('claudeAgent.notify', { key, agents, hookOwner, context: conversation.state.start.context }, options),
    );
  } catch (error) {
    if (!isCancellation(error)) log.error('onApprovalRequest failed for good', { approvalId: approval.id });
  }
}

export function describeDenial({ verdict, reason }: Decision): string {
  if (verdict === 'expired')
    return 'This call needed approval and nobody gave it in time, so it was denied and did not run.';
  return `A person denied this call, so it did not run.${reason ? ` Their reason: ${reason}` : ''}`;
}
