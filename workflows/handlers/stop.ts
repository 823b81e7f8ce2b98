// The `stop` signal.
import type { Claim } from '../../protocol/internal/claim';
import { MAX_ID_LENGTH } from '../../protocol/limits';
import type { Stop } from '../../protocol/public';
import { hasFix } from '../runtime/fixes';
import type { Conversation } from '../state/conversation';
import { showDetails } from '../state/status';
import { endQueued, STOPPED } from '../step/turns';
import { checkClaim } from './messages';

export function receiveStop(conversation: Conversation, { messageId, stopId, claim }: Stop & { claim?: Claim }): void {
  const isRepeat = conversation.state.stopIds?.includes(stopId as string) === true;
  if (!isRepeat && typeof stopId === 'string' && stopId.length <= MAX_ID_LENGTH) conversation.rememberStop(stopId);
  // A sender with another agent or context has no turn here, even if one has its message's id.
  const isIgnored = isRepeat || checkClaim(conversation, claim) !== undefined;
  const meansCurrentTurn = !isIgnored && (messageId === undefined || conversation.isCurrentMessage(messageId));
  if (meansCurrentTurn || !hasFix('named-stops')) return conversation.stopTurn();
  if (isIgnored) return;
  // The turn that a call in the background would start has that call's id.
  if (conversation.waits.waiting.some(({ id, background }) => background && id === messageId))
    return conversation.waits.settle({ id: messageId as string, verdict: 'withdrawn' });
  endQueued(conversation, STOPPED, ({ id }) => id === messageId);
  showDetails(conversation);
}
