import { condition } from '@temporalio/workflow';
import { checkInput } from '../../protocol/input-checks';
import type { AgentInput, Opening } from '../../protocol/internal/input';
import { blocksOf, isBlankText, isThinking, wellFormed, type Block, type Message } from '../../protocol/messages';
import { FIRST_TURN } from '../../protocol/public';
import type { Conversation } from '../state/conversation';
import { UPLOAD_PATIENCE_MS } from '../state/uploads';

/** Takes in the history and the message that the workflow was started with. */
export function open(conversation: Conversation, input: AgentInput): void {
  if (conversation.start.oneTurn) conversation.journal.open(FIRST_TURN);
  if (input.opening) conversation.opening = { done: awaitPages(conversation, { key: input.opening.key }) };
  else accept(conversation, input);
}

async function awaitPages(conversation: Conversation, parcel: { key: string }): Promise<void> {
  const { uploads } = conversation;
  await condition(() => uploads.has(parcel) || conversation.cancelled, UPLOAD_PATIENCE_MS);
  const stopped = conversation.opening?.stopped;
  conversation.opening = undefined;
  const opening = uploads.tryTake<Opening>(parcel);
  if (opening) accept(conversation, opening, stopped);
  else conversation.ending ??= { code: 'invalid_input', message: 'The client stopped while it uploaded the input.' };
}

function accept(conversation: Conversation, { message, messages }: Opening, stopped?: boolean): void {
  const { agent, oneTurn } = conversation.start;
  conversation.ending ??= checkInput({ agent, conversation: !oneTurn, message, messages });
  if (conversation.ending) return;
  for (const earlier of (messages ?? []).map(portable)) {
    if (earlier.content.length > 0) conversation.transcript.append({ message: earlier });
  }
  if (message !== undefined) conversation.inbox.addFirst({ id: FIRST_TURN, content: message, stopped });
}

/** Thinking was signed for another prompt, and old cache markers would use up the four allowed. */
function portable({ role, content }: Message): Message {
  if (typeof content === 'string') return { role, content: content.trim() === '' ? '' : content.toWellFormed() };
  const kept = blocksOf(content).filter((block) => !isThinking(block) && !isBlankText(block));
  return { role, content: wellFormed(kept.map((block) => ({ ...block, cache_control: undefined }) as Block)) };
}
