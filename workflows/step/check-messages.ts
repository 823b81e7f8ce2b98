// `onMessage`. A user's message enters the transcript unchecked, and no request is made until the hook has passed it.
import { isCancellation, TemporalFailure } from '@temporalio/workflow';
import type { Failed } from '../../protocol/internal/activities';
import { blocksOf } from '../../protocol/messages';
import { MAX_INLINE_BYTES } from '../../protocol/pages';
import type { Problem } from '../../protocol/public';
import { failed } from '../../protocol/results';
import { runActivity } from '../runtime/activities';
import type { Conversation } from '../state/conversation';
import { isUnchecked, type Entry } from '../state/transcript';
import type { Step } from './step';

const MESSAGE_KEY = 'message';
/** The activity makes the hook's own tries. These are for workers that lack the hook, or that it kills. */
const MAX_ATTEMPTS = 30;

export function hasUncheckedMessages({ state, transcript }: Conversation): boolean {
  return state.pin.definition?.hooks?.includes('onMessage') === true && transcript.firstUnchecked >= 0;
}

/** How many of the transcript's messages may be read. The hook may yet change the rest. */
export function checkedLength(conversation: Conversation): number | undefined {
  return hasUncheckedMessages(conversation) ? conversation.transcript.firstUnchecked : undefined;
}

/** Returns a problem if the turn's own message is refused. A steering message that is refused fails alone. */
export async function checkMessages({ conversation, definition, turn }: Step): Promise<Problem | undefined> {
  const { transcript, journal } = conversation;
  const { agent, context } = conversation.state.start;
  for (let index; (index = transcript.firstUnchecked) >= 0;) {
    const { messageId = '', bytes } = transcript.entries[index] as Entry;
    const { content } = transcript.at(index);
    const message = bytes <= MAX_INLINE_BYTES ? content : undefined;
    const graceMs = definition.limits.missingToolGraceMs;
    const checked = runActivity(
      'claudeAgent.checkMessage',
      { agent, context, turnId: turn.id, message, key: MESSAGE_KEY, graceMs },
      {
        summary: 'onMessage',
        heartbeatTimeout: definition.heartbeatTimeoutMs,
        retry: { maximumAttempts: MAX_ATTEMPTS },
      },
    ).catch(asHookFailure);
    const parcel = await conversation.held.until(checked, MESSAGE_KEY, content);
    const outcome = conversation.uploads.take(parcel);
    if (outcome.type === 'checked') {
      transcript.markChecked(index, outcome.content);
      if (outcome.noted) conversation.turnLog.noteNote(messageId);
      conversation.showMessage(outcome.noted ? blocksOf(outcome.content).slice(0, -1) : (outcome.content ?? content));
      continue;
    }
    if (messageId === turn.id) return outcome.problem;
    transcript.rewrite((items) => items.toSpliced(index, 1));
    if (turn.messageIds.includes(messageId)) journal.failMessage(messageId, outcome.problem);
  }
  return undefined;
}

function asHookFailure(error: unknown): { value: Failed } {
  if (isCancellation(error) || !(error instanceof TemporalFailure)) throw error;
  return { value: failed('hook_failed', `No worker ran onMessage to its end in ${MAX_ATTEMPTS} attempts.`) };
}

/** For a turn that ends before the hook has passed its messages. */
export function dropUncheckedMessages(conversation: Conversation): void {
  if (!hasUncheckedMessages(conversation)) return;
  conversation.transcript.rewrite((items) => items.filter((item) => !isUnchecked(item)));
  conversation.showMessage('');
}
