// A turn that cannot go on until a person fixes something waits for them, instead of failing.
import { condition, log } from '@temporalio/workflow';
import type { Blocked } from '../../protocol/internal/activities';
import type { Problem } from '../../protocol/public';
import { signalIfOpen } from '../runtime/signals';
import type { Conversation } from '../state/conversation';
import type { Turn } from '../state/turn';

const FIRST_RETRY_MS = 5000;
const SLOWEST_RETRY_MS = 5 * 60_000;

/** Returns the problem that ends the turn if it has been blocked for too long. */
export function block(
  conversation: Conversation,
  turn: Turn,
  { reason, limitMs }: Omit<Blocked, 'type'>,
  retryInMs?: number,
): Problem | undefined {
  const before = conversation.state.blocked;
  const since = before?.since ?? Date.now();
  const leftMs = since + limitMs - Date.now();
  if (leftMs <= 0)
    return { code: 'blocked', message: `The turn was blocked for longer than limits.blockedFor: ${reason}` };

  const retries = before ? before.retries + 1 : 0;
  const delayMs = Math.min(retryInMs ?? Math.min(FIRST_RETRY_MS * 2 ** retries, SLOWEST_RETRY_MS), leftMs);
  conversation.block({ reason, since, retries, delayMs });
  if (!before || before.resumed || before.reason !== reason) {
    conversation.journal.log(turn.id, { type: 'blocked', step: turn.steps + 1, reason });
    log.warn('Turn blocked', { turnId: turn.id, reason });
  }
  return undefined;
}

export async function waitWhileBlocked({ state: { blocked } }: Conversation): Promise<void> {
  if (!blocked || blocked.resumed) return;
  await condition(() => blocked.resumed === true, blocked.delayMs, { summary: 'Blocked, waiting to try again' });
}

export function resume(conversation: Conversation): void {
  for (const id of conversation.subAgents.blockedIds) void signalIfOpen(id, 'resume');
  conversation.resume();
}
