// What a conversation tells the outside about itself: its status, in the memo, in search attributes and in the UI.
import { defineSearchAttributeKey } from '@temporalio/common';
import { setCurrentDetails, upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Signals } from '../../protocol/internal/signals';
import { canonicalJson } from '../../protocol/messages';
import { OWNER_KEY, ownerKeyword } from '../../protocol/owner-attribute';
import { cutText } from '../../protocol/pages';
import { MEMO_KEY, SEARCH_ATTRIBUTES } from '../../protocol/public';
import type { ConversationState, Holdup, Memo, Status } from '../../protocol/public';
import { hasFix } from '../runtime/fixes';
import { signalIfOpen } from '../runtime/signals';
import type { Conversation } from './conversation';
import { renderDetails } from './details';
import { isClosing } from './life-cycle';

const AGENT_KEY = defineSearchAttributeKey(SEARCH_ATTRIBUTES.agent, 'KEYWORD');
const STATUS_KEY = defineSearchAttributeKey(SEARCH_ATTRIBUTES.status, 'KEYWORD');
const REASON_CHARS = 200;

/** Why the turn, or one of its sub-agents, is blocked. */
function blockedBy({ state, subAgents }: Conversation): { reason: string; since: number } | undefined {
  if (state.lifeCycle.phase === 'closed') return undefined;
  return state.blocked && !state.blocked.resumed ? state.blocked : subAgents.blocked;
}

function statusOf(conversation: Conversation): Status {
  const { state, turn, waits, queue } = conversation;
  if (state.lifeCycle.phase === 'closed') return 'closed';
  if (waits.approvals.length > 0) return 'needs_approval';
  if (blockedBy(conversation)) return 'blocked';
  if (waits.waiting.some(({ background }) => !background)) return 'waiting';
  if (turn || queue.length > 0 || state.start.oneTurn) return 'running';
  return waits.all.length > 0 ? 'waiting' : 'idle';
}

function holdupOf(conversation: Conversation, status: Status): Holdup | undefined {
  const { approvals, waiting } = conversation.waits;
  const blocked = blockedBy(conversation);
  const starts = [...approvals.map(({ requestedAt }) => requestedAt), ...waiting.map(({ since }) => since)];
  const since = starts.sort().at(-1) ?? (blocked && new Date(blocked.since).toISOString());
  if (since === undefined) return undefined;
  const tools = new Set((approvals.length > 0 ? approvals : waiting).map(({ tool }) => tool));
  const reason = blocked && status === 'blocked' ? blocked.reason : [...tools].join(', ');
  const answers = approvals.length + waiting.filter(({ kind }) => kind === 'external').length;
  return { reason: cutText(reason, REASON_CHARS), answers, since };
}

export function stateOf(conversation: Conversation): ConversationState {
  const { state, turn, queue, waits } = conversation;
  const blocked = blockedBy(conversation);
  return {
    agent: state.start.agent,
    owner: state.start.owner,
    title: state.start.title,
    status: statusOf(conversation),
    model: state.pin.definition?.request.model,
    version: state.pin.definition?.version,
    turnId: turn?.id ?? queue.first?.id ?? state.lastTurnId,
    queued: queue.length,
    approvals: waits.approvals,
    decisions: [...waits.decisions],
    waiting: waits.waiting,
    blocked: blocked && { reason: blocked.reason, since: new Date(blocked.since).toISOString() },
    batch: turn?.batch && { id: turn.batch.id, since: turn.batch.since, error: turn.batch.error },
    ...conversation.withCost(state.usage),
  };
}

/** Shows the status to `list`, the Temporal UI and a parent. It writes history only when something has changed. */
export function publishStatus(conversation: Conversation): void {
  const { start, pin, lifeCycle, formerClaims } = conversation.state;
  const { agent, owner, title } = start;
  const status = statusOf(conversation);
  const { memo, typedSearchAttributes } = workflowInfo();
  const published = memo?.[MEMO_KEY] as Memo | undefined;
  const opening = conversation.isOpening || undefined;
  const closing = isClosing(lifeCycle) || undefined;
  const crowded = (conversation.queue.isCrowded && hasFix('crowded-queue')) || undefined;
  const ownership = (owner ?? title) !== undefined && { owner, title };
  const now = { status, opening, closing, crowded, ...ownership, ...(formerClaims && { agent }) };
  const changed = Object.entries(now).some(([field, value]) => published?.[field as keyof Memo] !== value);
  const holdup = holdupOf(conversation, status);
  const isNewHoldup = canonicalJson(holdup) !== canonicalJson(published?.holdup);
  // Temporal itself tells readers that a workflow is closed, so that change is not worth an event.
  if (!published || (status !== 'closed' && (changed || (isNewHoldup && hasFix('holdups'))))) {
    const formerAgents = formerClaims && [...new Set(formerClaims.map((claim) => claim.agent))];
    upsertMemo({ [MEMO_KEY]: { ...published, agent, ...now, formerAgents, holdup } satisfies Memo });
  }
  const isRenamed = formerClaims && typedSearchAttributes.get(AGENT_KEY) !== agent;
  // An owned conversation has all of the attributes or none, because `list` reads the memo of those that have none.
  const isIndexed = owner === undefined ? pin.definition?.searchAttributes : pin.definition?.indexesOwner;
  if (isIndexed && (typedSearchAttributes.get(STATUS_KEY) !== status || isRenamed)) {
    upsertSearchAttributes([
      { key: AGENT_KEY, value: agent },
      { key: STATUS_KEY, value: status },
      ...(owner === undefined ? [] : [{ key: OWNER_KEY, value: ownerKeyword(owner) }]),
    ]);
  }
  showDetails(conversation);
  reportToParent(conversation);
}

/** People watch the top-level conversation, so that is where a blocked sub-agent must show. */
function reportToParent(conversation: Conversation): void {
  const { workflowId, parent } = workflowInfo();
  const { start, reportedBlock } = conversation.state;
  const reason = blockedBy(conversation)?.reason;
  if (!start.delegation || !parent || reason === reportedBlock) return;
  conversation.setReportedBlock(reason);
  void signalIfOpen(parent.workflowId, 'blocked', { childId: workflowId, reason } satisfies Signals['blocked']);
}

/** Updates the text in the Temporal UI. That writes no history. */
export function showDetails(conversation: Conversation): void {
  setCurrentDetails(renderDetails(stateOf(conversation), conversation.state.exchange));
}
