// The `stop` signal.
import type { Claim } from '../../protocol/internal/claim';
import { MAX_ID_LENGTH } from '../../protocol/limits';
import type { Stop, Waiting } from '../../protocol/public';
import { hasFix } from '../runtime/fixes';
import type { Conversation } from '../state/conversation';
import { showDetails } from '../state/status';
import { callOf } from '../state/waits';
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
  if (conversation.waits.all.map(callOf).some((call) => call.id === messageId && (call as Waiting).background))
    return conversation.waits.withdraw(messageId as string);
  endQueued(conversation, STOPPED, ({ id }) => id === messageId);
  showDetails(conversation);
}
