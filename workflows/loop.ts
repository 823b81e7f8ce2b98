// The agent loop. A conversation is a series of steps, and can roll over between any two.
import { CancellationScope, condition, isCancellation, TemporalFailure } from '@temporalio/workflow';
import type { NoReply, Reply } from '../protocol/internal/activities';
import { isCall } from '../protocol/messages';
import { runCalls } from './calls/run-calls';
import { hintAtStop } from './runtime/stop-hint';
import { asSender } from './sdk/async-context';
import type { Conversation } from './state/conversation';
import { publishStatus } from './state/status';
import type { Turn } from './state/turn';
import { ask } from './step/ask';
import { waitWhileBlocked } from './step/blocked';
import { overBudget } from './step/budgets';
import { checkMessages, hasUncheckedMessages } from './step/check-messages';
import { compact, compactionIsDue } from './step/compaction';
import { askWhilePinning, mayAskWhilePinning } from './step/first-request';
import { handleNoDefinition, handleNoReply } from './step/no-reply';
import { ensurePinned } from './step/pinning';
import { conclude, judge } from './step/replies';
import { MAX_UNREPORTED, unreportedCount, untilReported } from './step/reports';
import type { Step } from './step/step';
import { endTurn, joinSteering, STOPPED, type TurnEnd } from './step/turns';
import type { Rollover } from './transfer/rollover';

export async function runConversation(conversation: Conversation, rollover: Rollover): Promise<void> {
  const { queue } = conversation;
  while (conversation.turn || !conversation.isOver) {
    // The next run inherits the sender's async context, so the turn stays in the sender's trace.
    if (rollover.isDue()) await asSender(conversation.turn?.id ?? queue.first?.id, () => rollover.attempt());
    while (conversation.isRewinding && !conversation.turn) await condition(() => !conversation.isRewinding);

    const turn = conversation.turn ?? (conversation.isOver ? undefined : conversation.beginTurn());
    publishStatus(conversation);
    if (!turn) {
      await condition(() => queue.length > 0 || conversation.isOver || rollover.isDue());
      continue;
    }
    await asSender(turn.id, async () => {
      const end = await runStepUntilStopped(conversation, turn);
      if (end) endTurn(conversation, turn, end);
    });
  }
}

async function runStepUntilStopped(conversation: Conversation, turn: Turn): Promise<TurnEnd | undefined> {
  if (turn.stopped) return STOPPED;
  const scope = new CancellationScope();
  scope.cancelRequested.catch(hintAtStop);
  conversation.beginStep(scope);
  try {
    return await scope.run(() => runStep(conversation, turn));
  } catch (error) {
    if (isCancellation(error)) return STOPPED;
    // Any other error is a bug here. Rethrown, it fails only the task, and the workflow waits for a fix.
    if (!(error instanceof TemporalFailure)) throw error;
    return { code: 'internal', message: `${error.message}: ${error.cause?.message ?? 'no cause given'}` };
  } finally {
    conversation.endStep();
  }
}

/** Asks Claude once and answers its calls. Returns nothing if the turn goes on. */
async function runStep(conversation: Conversation, turn: Turn): Promise<TurnEnd | undefined> {
  await waitWhileBlocked(conversation);
  if (unreportedCount(conversation) > MAX_UNREPORTED) await untilReported(conversation, MAX_UNREPORTED);
  const pinned = await (mayAskWhilePinning(conversation)
    ? askWhilePinning(conversation, turn)
    : ensurePinned(conversation));
  if (pinned.type !== 'pinned') return handleNoDefinition(conversation, turn, pinned);
  const step: Step = { conversation, turn, definition: pinned.definition, number: turn.steps + 1 };
  if (pinned.answer) return actOn(step, await ask(step, pinned.answer));

  const exceeded = overBudget(step);
  if (exceeded) return exceeded;
  joinSteering(step);
  const refused = hasUncheckedMessages(conversation) && (await checkMessages(step));
  if (refused) return refused;
  conversation.switchModel(turn.fallback);
  if (compactionIsDue(step)) {
    const outcome = await compact(step);
    if (outcome === 'more') return undefined;
    if (outcome) return handleNoReply(step, outcome);
  }
  return actOn(step, await ask(step));
}

async function actOn(step: Step, reply: Reply | NoReply): Promise<TurnEnd | undefined> {
  const { conversation, turn } = step;
  if (reply.type !== 'reply') return handleNoReply(step, reply);
  const judgement = judge(step, reply);
  if (judgement.type === 'ask_again') return undefined;
  if (judgement.type !== 'commit') return handleNoReply(step, judgement);

  conversation.commitReply(turn, reply);
  const calls = reply.content.filter(isCall);
  if (calls.length === 0) return conclude(step, reply);
  conversation.transcript.appendResults(await runCalls(step, calls, reply.mark));
  return turn.declined;
}
