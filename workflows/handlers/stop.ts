// The `stop` signal.
import { MAX_ID_LENGTH } from '../../protocol/limits';
import type { Stop } from '../../protocol/public';
import { hasFix } from '../runtime/fixes';
import { forgetSender } from '../sdk/async-context';
import type { Conversation } from '../state/conversation';
import { STOPPED } from '../step/turns';

export function receiveStop(conversation: Conversation, { messageId, stopId }: Stop): void {
  const isRepeat = conversation.state.stopIds?.includes(stopId as string) === true;
  if (!isRepeat && typeof stopId === 'string' && stopId.length <= MAX_ID_LENGTH) conversation.rememberStop(stopId);
  const meansCurrentTurn = !isRepeat && (messageId === undefined || conversation.isCurrentMessage(messageId));
  if (meansCurrentTurn || !hasFix('named-stops')) return conversation.stopTurn();
  if (isRepeat) return;
  // A queued message has not reached the transcript, so Claude never sees it.
  for (const { id } of conversation.queue.take((queued) => queued.id === messageId)) {
    conversation.journal.failMessage(id, STOPPED);
    forgetSender(id);
  }
}
