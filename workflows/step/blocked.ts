// A turn that cannot go on until a person fixes something waits for them, instead of failing.
import { condition, log } from '@temporalio/workflow';
import type { Blocked } from '../../protocol/internal/activities';
import type { Signals } from '../../protocol/internal/signals';
import type { Problem } from '../../protocol/public';
import { tell } from '../runtime/signals';
import type { Conversation, Step, Turn } from '../state/conversation';
import { publishStatus } from '../state/status';

const FIRST_RETRY_MS = 5000;
const SLOWEST_RETRY_MS = 5 * 60_000;

export function block(conversation: Conversation, turn: Turn, { reason, limitMs }: Blocked): Problem | undefined {
  const before = turn.blocked;
  const since = before?.since ?? Date.now();
  const leftMs = since + limitMs - Date.now();
  if (leftMs <= 0)
    return { code: 'blocked', message: `The turn was blocked for longer than limits.blockedFor: ${reason}` };

  const retries = before ? before.retries + 1 : 0;
  turn.blocked = { reason, since, retries, delayMs: Math.min(FIRST_RETRY_MS * 2 ** retries, SLOWEST_RETRY_MS, leftMs) };
  if (!before || before.resumed || before.reason !== reason) {
    conversation.journal.log(turn.id, { type: 'blocked', step: turn.steps + 1, reason });
    log.warn('Turn blocked', { turnId: turn.id, reason });
  }
  return undefined;
}

export async function waitWhileBlocked({ blocked }: Turn): Promise<void> {
  if (!blocked || blocked.resumed) return;
  await condition(() => blocked.resumed === true, blocked.delayMs, { summary: 'Blocked, waiting to try again' });
}

export function resume(conversation: Conversation): void {
  const blocked = conversation.turn?.blocked;
  if (blocked) blocked.resumed = true;
  for (const [id, child] of conversation.children) {
    if (child.blocked) void tell(id, 'resume');
    child.blocked = undefined;
  }
  publishStatus(conversation);
}

export function unblock({ conversation, turn }: Step): void {
  if (!turn.blocked) return;
  turn.blocked = undefined;
  publishStatus(conversation);
}

export function noteBlockedChild(conversation: Conversation, { childId, reason }: Signals['blocked']): void {
  const { children, journal, turn } = conversation;
  const child = children.get(childId);
  if (!child || !turn) return;
  child.blocked = typeof reason === 'string' ? { reason, since: Date.now() } : undefined;
  if (child.blocked) journal.log(turn.id, { type: 'blocked', step: turn.steps, reason: child.blocked.reason });
  publishStatus(conversation);
}
