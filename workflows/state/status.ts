import { defineSearchAttributeKey } from '@temporalio/common';
import { setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Signals } from '../../protocol/internal/signals';
import { MEMO_KEY, SEARCH_ATTRIBUTES, type ConversationState, type Memo, type Status } from '../../protocol/public';
import { tell } from '../runtime/signals';
import { spent } from '../step/budgets';
import type { Blockage, Conversation } from './conversation';
import { renderDetails } from './details';

const AGENT_KEY = defineSearchAttributeKey(SEARCH_ATTRIBUTES.agent, 'KEYWORD');
const STATUS_KEY = defineSearchAttributeKey(SEARCH_ATTRIBUTES.status, 'KEYWORD');

function blockageOf({ closed, turn, children }: Conversation): Blockage | undefined {
  if (closed) return undefined;
  if (turn?.blocked && !turn.blocked.resumed) return turn.blocked;
  return [...children.values()].find((child) => child.blocked)?.blocked;
}

function statusOf(conversation: Conversation): Status {
  const { closed, turn, approvals, inbox, start } = conversation;
  if (closed) return 'closed';
  if (approvals.size > 0) return 'needs_approval';
  if (blockageOf(conversation)) return 'blocked';
  return turn || inbox.length > 0 || start.oneTurn ? 'running' : 'idle';
}

export function stateOf(conversation: Conversation): ConversationState {
  const { start, definition, turn, lastTurnId, inbox, approvals, decisions, usage } = conversation;
  const status = statusOf(conversation);
  const blocked = blockageOf(conversation);
  return {
    agent: start.agent,
    status,
    model: definition?.request.model,
    turnId: turn?.id ?? inbox.first?.id ?? lastTurnId,
    queued: inbox.length,
    approvals: [...approvals.values()],
    decisions,
    blocked: blocked && { reason: blocked.reason, since: new Date(blocked.since).toISOString() },
    ...spent(conversation, usage),
  };
}

/** Shows the status to `list` and the Temporal UI. It writes history only when the status has changed. */
export function publishStatus(conversation: Conversation): void {
  const { agent } = conversation.start;
  const status = statusOf(conversation);
  const { memo, typedSearchAttributes } = workflowInfo();
  const published = memo?.[MEMO_KEY] as Memo | undefined;
  const opening = conversation.opening && true;
  const closing = conversation.closing || undefined;
  // Readers learn that a conversation is closed from Temporal itself.
  if (
    !published ||
    (status !== 'closed' &&
      (published.status !== status || published.closing !== closing || published.opening !== opening))
  ) {
    upsertMemo({ [MEMO_KEY]: { ...published, agent, status, opening, closing } satisfies Memo });
  }
  if (conversation.definition?.searchAttributes && typedSearchAttributes.get(STATUS_KEY) !== status) {
    upsertSearchAttributes([
      { key: AGENT_KEY, value: agent },
      { key: STATUS_KEY, value: status },
    ]);
  }
  showDetails(conversation);
  reportToParent(conversation);
}

/** People watch the conversation at the top, so that is where a blocked sub-agent must show. */
function reportToParent(conversation: Conversation): void {
  const { workflowId, parent } = workflowInfo();
  const reason = blockageOf(conversation)?.reason;
  if (!conversation.start.delegation || !parent || reason === conversation.reportedBlock) return;
  conversation.reportedBlock = reason;
  void tell(parent.workflowId, 'blocked', { childId: workflowId, reason } satisfies Signals['blocked']);
}

export function showDetails(conversation: Conversation): void {
  setCurrentDetails(renderDetails(stateOf(conversation), conversation.exchange));
}
