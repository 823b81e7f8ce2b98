// What a turn does when it gets no reply that it can use.
import type { Blocked, Failed, NoReply, Rejected, TooLong } from '../../protocol/internal/activities';
import type { Problem } from '../../protocol/public';
import type { Conversation } from '../state/conversation';
import type { Turn } from '../state/turn';
import { block } from './blocked';
import { canCompact } from './compaction';
import { repair } from './repair';
import type { Step } from './step';

/** The first compaction keeps the latest steps. The second keeps only the turn's own messages. */
const MAX_OVERFLOWS = 2;

/** Returns the problem that ends the turn, or nothing if the step should be tried again. */
export function handleNoReply(step: Step, noReply: NoReply): Problem | undefined {
  const { conversation, turn } = step;
  conversation.repinIfUnanswered();
  if (noReply.type === 'blocked') return block(conversation, turn, noReply);
  conversation.unblock();
  switch (noReply.type) {
    case 'failed':
      return noReply.problem;
    case 'too_long':
      return handleOverflow(step, noReply);
    case 'rejected':
      return handleRejection(step, noReply);
  }
}

export function handleNoDefinition(
  conversation: Conversation,
  turn: Turn,
  noReply: Blocked | Failed,
): Problem | undefined {
  if (noReply.type === 'blocked') return block(conversation, turn, noReply);
  // An agent or a context that is wrong for one message is wrong for them all.
  conversation.setSealed(noReply.sealed === true);
  conversation.fail(noReply.problem);
  return noReply.problem;
}

function handleOverflow(step: Step, { message, tokens, contextWindow }: TooLong): Problem | undefined {
  if (contextWindow !== undefined) step.conversation.setContextWindow(contextWindow);
  step.turn.setMustCompact(step.turn.countSetback('overflows') <= MAX_OVERFLOWS && canCompact(step, tokens));
  if (step.turn.mustCompact) return undefined;
  return {
    code: 'context_window',
    message: `The request does not fit the model's context window, and compaction cannot make it: ${message}`,
  };
}

function handleRejection({ conversation, turn }: Step, rejected: Rejected): Problem | undefined {
  const { message, requestId } = rejected;
  const problem: Problem = {
    code: 'rejected',
    message: requestId ? `${message} (request ${requestId})` : message,
    requestId,
  };
  if (turn.maxTokens !== undefined && message.includes('max_tokens')) {
    return {
      ...problem,
      code: 'max_tokens',
      message: `Claude's reply was cut off, and the model allows no more room: ${message}`,
    };
  }
  if (conversation.state.container && /\bcontainer\b/i.test(message)) {
    conversation.dropContainer();
    return undefined;
  }
  if (turn.resumption && rejected.errorCode?.startsWith('resumption_')) {
    turn.dropResumption();
    conversation.transcript.rewrite((items) =>
      items.slice(0, items.findLastIndex((item) => item.message.role === 'user') + 1),
    );
    return undefined;
  }
  const repaired = repair(conversation.transcript, turn, rejected);
  if (!repaired) return problem;
  for (const id of repaired.withdrawn.filter((withdrawn) => turn.messageIds.includes(withdrawn)))
    conversation.journal.failMessage(id, problem);
  return undefined;
}
