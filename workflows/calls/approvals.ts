// One decision a call. Sub-agents pass their requests up, so that only one workflow ever decides.
import {
  CancellationScope,
  condition,
  getExternalWorkflowHandle,
  isCancellation,
  log,
  workflowInfo,
} from '@temporalio/workflow';
import { toFailure } from '../../protocol/agent-error';
import type { ApprovalRequest, Signals } from '../../protocol/internal/signals';
import { isRecord } from '../../protocol/messages';
import type { Approval, Decision, DecisionErrorCode, DecisionInput } from '../../protocol/public';
import { runActivity } from '../runtime/activities';
import { signalPages } from '../runtime/signals';
import type { Conversation, Step } from '../state/conversation';
import { publishStatus } from '../state/status';

const KEPT_DECISIONS = 1000;
const MAX_FIELD_CHARS = 2000;
const EXPIRED = 'That approval has expired.';

export function awaitDecision(
  step: Step,
  call: Pick<Approval, 'id' | 'tool' | 'callId' | 'input'>,
  timeoutMs?: number,
): Promise<Decision> {
  const { agent } = step.conversation.start;
  const now = Date.now();
  const expiresAt = timeoutMs === undefined ? undefined : new Date(now + timeoutMs).toISOString();
  return obtainDecision(step, {
    approval: { ...call, agent, requestedAt: new Date(now).toISOString(), expiresAt },
    agents: [],
  });
}

/** For this agent's own request, or a sub-agent's. */
export function obtainDecision(step: Step, { approval, agents }: ApprovalRequest): Promise<Decision> {
  const { start } = step.conversation;
  const request = { approval, agents: [...agents, start.agent] };
  const parentId = start.delegation && workflowInfo().parent?.workflowId;
  return parentId ? askParent(step.conversation, parentId, request) : askPeople(step, request);
}

async function askParent({ verdicts }: Conversation, parentId: string, request: ApprovalRequest): Promise<Decision> {
  const { id } = request.approval;
  const parent = getExternalWorkflowHandle(parentId);
  const escalation: Signals['escalate'] = {
    childId: workflowInfo().workflowId,
    request: await signalPages(parent, request),
  };
  await parent.signal('escalate', escalation);
  await condition(() => verdicts.has(id));
  const decision = verdicts.get(id) as Decision;
  verdicts.delete(id);
  return decision;
}

async function askPeople(step: Step, request: ApprovalRequest): Promise<Decision> {
  const { conversation, turn, number } = step;
  const { approvals, journal } = conversation;
  const { approval } = request;
  const { id, tool, expiresAt } = approval;
  approvals.set(id, approval);
  journal.log(turn.id, { type: 'approval', step: number, ...approval });
  publishStatus(conversation);
  const notifying = new CancellationScope();
  void notifying.run(() => notify(step, request));
  try {
    const decided = (): boolean => !approvals.has(id);
    if (expiresAt === undefined) await condition(decided);
    else await condition(decided, Math.max(Date.parse(expiresAt) - Date.now(), 1), { summary: `Approval of ${tool}` });
    const decision = decisionOn(conversation, id) ?? record(conversation, { id }, 'expired');
    journal.log(turn.id, { type: 'decision', step: number, ...decision });
    return decision;
  } finally {
    notifying.cancel();
    approvals.delete(id);
    publishStatus(conversation);
  }
}

async function notify({ conversation, definition }: Step, { approval, agents }: ApprovalRequest): Promise<void> {
  const key = `approval-${approval.id}`;
  const options = { summary: `Ask for approval of ${approval.tool}`, heartbeatTimeout: definition.heartbeatTimeoutMs };
  try {
    await conversation.holding(key, approval, () =>
      runActivity('claudeAgent.notify', { key, agents, context: conversation.start.context }, options),
    );
  } catch (error) {
    if (!isCancellation(error)) log.error('onApprovalRequest failed for good', { approvalId: approval.id });
  }
}

/** The validator of `approve` and `deny`. What it refuses never enters history. */
export function checkDecision(conversation: Conversation, input: DecisionInput, verdict: Decision['verdict']): void {
  const refuse = (code: DecisionErrorCode, message: string): never => {
    throw toFailure({ code, message }, false);
  };
  const isShortText = (field: unknown): boolean =>
    field === undefined || (typeof field === 'string' && field.length <= MAX_FIELD_CHARS);
  if (!isRecord(input) || typeof input.id !== 'string' || ![input.id, input.by, input.reason].every(isShortText)) {
    refuse(
      'invalid_input',
      `A decision is { "id", "by"?, "reason"? }, each a string of at most ${MAX_FIELD_CHARS} characters.`,
    );
  }
  const earlier = decisionOn(conversation, input.id);
  if (earlier?.verdict === verdict) return;
  if (earlier)
    refuse('already_decided', earlier.verdict === 'expired' ? EXPIRED : `That call was already ${earlier.verdict}.`);
  const approval = conversation.approvals.get(input.id);
  if (!approval || conversation.turn?.stopped)
    refuse('unknown_approval', 'No call with that id waits for approval here.');
  // After an outage, the decision can be read before the timer that should have come first.
  if (approval?.expiresAt && Date.parse(approval.expiresAt) <= Date.now()) refuse('already_decided', EXPIRED);
}

export function decide(conversation: Conversation, input: DecisionInput, verdict: Decision['verdict']): Decision {
  return decisionOn(conversation, input.id) ?? record(conversation, input, verdict);
}

function decisionOn({ decisions }: Conversation, id: string): Decision | undefined {
  return decisions.find((decision) => decision.id === id);
}

function record(conversation: Conversation, { id, by, reason }: DecisionInput, verdict: Decision['verdict']): Decision {
  const { tool } = conversation.approvals.get(id) as Approval;
  const decision: Decision = { id, tool, verdict, by, reason, at: new Date().toISOString() };
  conversation.approvals.delete(id);
  conversation.decisions = [...conversation.decisions.slice(1 - KEPT_DECISIONS), decision];
  return decision;
}

export function describeDenial({ verdict, reason }: Decision): string {
  if (verdict === 'expired')
    return 'This call needed approval and nobody gave it in time, so it was denied and did not run.';
  return `A person denied this call, so it did not run.${reason ? ` Their reason: ${reason}` : ''}`;
}
