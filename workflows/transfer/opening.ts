import { condition } from '@temporalio/workflow';
import { checkInput } from '../../protocol/input-checks';
import type { AgentInput, Opening } from '../../protocol/internal/input';
import { portable } from '../../protocol/messages';
import { FIRST_TURN } from '../../protocol/public';
import type { Conversation } from '../state/conversation';
import { isCancelled } from '../state/life-cycle';
import { UPLOAD_TIMEOUT_MS } from '../state/uploads';

/** Takes in the transcript and the message in the workflow's input. If they come in pages, it returns the wait for them. */
export function takeOpening(conversation: Conversation, input: AgentInput): Promise<void> | undefined {
  if (conversation.state.start.oneTurn) conversation.journal.open(FIRST_TURN);
  if (input.opening) return awaitPages(conversation, input.opening.key);
  accept(conversation, input);
  return undefined;
}

async function awaitPages(conversation: Conversation, key: string): Promise<void> {
  const { uploads, state } = conversation;
  conversation.beginOpening();
  await condition(() => uploads.isComplete(key) || isCancelled(state.lifeCycle), UPLOAD_TIMEOUT_MS);
  const { stopped } = conversation.endOpening();
  const opening = uploads.tryTake<Opening>({ key });
  if (opening) accept(conversation, opening, stopped);
  else conversation.fail({ code: 'invalid_input', message: 'The client stopped while it uploaded the input.' });
}

function accept(conversation: Conversation, { message, messages }: Opening, stopped?: boolean): void {
  const { state, queue } = conversation;
  const problem = checkInput({ agent: state.start.agent, conversation: !state.start.oneTurn, message, messages });
  if (problem) conversation.fail(problem);
  if (state.lifeCycle.phase === 'ending') return;
  if (messages) conversation.importMessages(portable(messages));
  if (message !== undefined) queue.addFirst({ id: FIRST_TURN, content: message, stopped });
}
