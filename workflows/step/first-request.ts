// A short run's first request loads the agent's definition too, which saves the run an activity.
import type { Blocked, Failed, NoReply, Pinned, Reply } from '../../protocol/internal/activities';
import { hasFix } from '../runtime/fixes';
import type { Conversation } from '../state/conversation';
import { MAX_ADDED_BYTES } from '../state/transcript';
import type { Turn } from '../state/turn';
import { sendRequest } from './ask';
import type { Loaded } from './pinning';

/** True for one short message that nobody watches. No budget, steering or compaction can then come before the request. */
export function mayAskWhilePinning({ state, transcript, queue }: Conversation): boolean {
  const { start, watched, pin, blocked } = state;
  const isPlainRun = start.oneTurn && !start.delegation && !watched;
  const isUntouched = !pin.definition && !pin.upgrade && !blocked && queue.length === 0;
  const isShort = transcript.entries.length === 1 && transcript.bytes <= MAX_ADDED_BYTES;
  return isPlainRun && isUntouched && isShort && hasFix('pin-with-request');
}

export async function askWhilePinning(conversation: Conversation, turn: Turn): Promise<Loaded | Blocked | Failed> {
  const { state, transcript } = conversation;
  const { context, owner } = state.start;
  const more = { pin: true as const, tenant: { context, owner }, added: [transcript.at(0)] };
  const outcome = (await sendRequest(conversation, turn, more)) as Reply | NoReply | Pinned;
  if (outcome.type === 'pinned') {
    conversation.adopt(outcome);
    return outcome;
  }
  const { definition } = state.pin;
  return definition ? { type: 'pinned', definition, answer: outcome } : (outcome as Blocked | Failed);
}
