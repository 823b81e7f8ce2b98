// What a turn does when it gets no reply that it can use.
import { sleep } from '@temporalio/workflow';
import type { Blocked, Failed, Interrupted, NoReply, Rejected, TooLong } from '../../protocol/internal/activities';
import type { Problem } from '../../protocol/public';
import { hasFix } from '../runtime/fixes';
import type { Conversation } from '../state/conversation';
import type { Turn } from '../state/turn';
import { block } from './blocked';
import { overBudget } from './budgets';
import { canCompact } from './compaction';
import { fallBack } from './fallback';
import { handleRejectionAs010 } from './release-0.1.0-repair';
import type { Step } from './step';

/** The first compaction keeps the latest steps. The second keeps only the turn's own messages. */
const MAX_OVERFLOWS = 2;
const INTERRUPTIONS_BEFORE_FALLBACK = 2;
const BLOCKING_INTERRUPTIONS = 4;
const FIRST_BLOCKED_MS = 30_000;

/** Returns the problem that ends the turn, or nothing if the step should be tried again. */
export function handleNoReply(step: Step, noReply: NoReply): Problem | undefined | Promise<Problem | undefined> {
  const { conversation, turn } = step;
  if (noReply.type === 'interrupted' && hasFix('usage-of-failures')) return handleInterruption(step, noReply);
  if (noReply.type === 'unavailable') {
    fallBack(step, noReply.reason);
    return undefined;
  }
  conversation.repinIfUnanswered();
  if (noReply.type === 'blocked') {
    // The first model may be well again by the next try.
    turn.setFallback(undefined);
    return block(conversation, turn, noReply);
  }
  conversation.unblock();
  switch (noReply.type) {
    case 'interrupted':
      // A 0.1.0 worker got this result from a newer one, and simply asked again.
      return undefined;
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
  if (noReply.reportForMs !== undefined) conversation.setReportFor(noReply.reportForMs);
  if (noReply.type === 'blocked') return block(conversation, turn, noReply);
  // An agent or a context that is wrong for one message is wrong for them all.
  conversation.setSealed(noReply.sealed === true);
  if (noReply.problem.code !== 'declined') conversation.fail(noReply.problem);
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

function handleRejection(step: Step, rejected: Rejected): Problem | undefined {
  const { message, requestId } = rejected;
  const problem: Problem = {
    code: 'rejected',
    message: requestId ? `${message} (request ${requestId})` : message,
    requestId,
  };
  if (!rejected.final || !hasFix('repair-in-activity')) return handleRejectionAs010(step, rejected, problem);
  step.conversation.transcript.countRejection();
  return problem;
}

/** Every try may be billed. After a few in a row the turn is blocked, and then waits twice as long each time. */
async function handleInterruption(step: Step, { reason, overloaded }: Interrupted): Promise<Problem | undefined> {
  const { conversation, turn, definition } = step;
  const inARow = turn.countInterruption();
  conversation.journal.log(turn.id, { type: 'retry', step: step.number, reason });
  const exceeded = overBudget(step);
  if (exceeded) return exceeded;
  const hasSwitched = overloaded && inARow % INTERRUPTIONS_BEFORE_FALLBACK === 0 && fallBack(step, reason);
  // Each model is tried at once the first time only, or going round them would buy requests without end.
  if (hasSwitched && inARow <= INTERRUPTIONS_BEFORE_FALLBACK * (definition.fallbackModels?.length ?? 0))
    return undefined;
  if (inARow >= BLOCKING_INTERRUPTIONS) {
    const blocked = {
      reason: `${BLOCKING_INTERRUPTIONS} or more requests in a row broke off, and may have been billed: ${reason}`,
      limitMs: definition.limits.blockedForMs,
    };
    return block(conversation, turn, blocked, FIRST_BLOCKED_MS * 2 ** (inARow - BLOCKING_INTERRUPTIONS));
  }
  conversation.unblock();
  if (inARow > 1) await sleep((inARow - 1) * 1000, { summary: 'Waiting to ask again' });
  return undefined;
}
