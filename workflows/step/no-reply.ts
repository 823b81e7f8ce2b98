// What a turn does when it gets no reply that it can use.
import type { Blocked, Failed, NoReply, Rejected, TooLong } from '../../protocol/internal/activities';
import type { Problem } from '../../protocol/public';
import type { Conversation, Step, Turn } from '../state/conversation';
import { block, unblock } from './blocked';
import { canCompact } from './compaction';
import { repair } from './repair';
import { refuse } from './turns';

/** The first compaction keeps the latest steps. The second keeps only the request. */
const MAX_OVERFLOWS = 2;

/** Returns the problem that ends the turn, or nothing if the step should be tried again. */
export function handleRefusal(step: Step, refusal: NoReply): Problem | undefined {
  const { conversation, turn } = step;
  conversation.repin = !conversation.answered;
  if (refusal.type === 'blocked') return block(conversation, turn, refusal);
  unblock(step);
  switch (refusal.type) {
    case 'failed':
      return refusal.problem;
    case 'too_long':
      return handleOverflow(step, refusal);
    case 'rejected':
      return handleRejection(step, refusal);
  }
}

export function handleUnpinned(conversation: Conversation, turn: Turn, refusal: Blocked | Failed): Problem | undefined {
  if (refusal.type === 'blocked') return block(conversation, turn, refusal);
  // An agent or a context that is wrong for one message is wrong for them all.
  conversation.sealed = refusal.sealed === true;
  conversation.ending ??= refusal.problem;
  return refusal.problem;
}

function handleOverflow(step: Step, { message, tokens, contextWindow }: TooLong): Problem | undefined {
  step.conversation.contextWindow = contextWindow ?? step.conversation.contextWindow;
  step.turn.mustCompact = ++step.turn.setbacks.overflows <= MAX_OVERFLOWS && canCompact(step, tokens);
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
  if (conversation.container && /\bcontainer\b/i.test(message)) {
    conversation.container = undefined;
    return undefined;
  }
  if (turn.resume && rejected.errorCode?.startsWith('resumption_')) {
    turn.resume = undefined;
    conversation.transcript.rewrite((items) =>
      items.slice(0, items.findLastIndex((item) => item.message.role === 'user') + 1),
    );
    return undefined;
  }
  const repaired = repair(conversation.transcript, turn, rejected);
  if (!repaired) return problem;
  for (const id of repaired.withdrawn.filter((withdrawn) => turn.messageIds.includes(withdrawn)))
    refuse(conversation, id, problem);
  return undefined;
}
