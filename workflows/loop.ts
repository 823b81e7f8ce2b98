// The agent loop. A conversation is a series of steps, and can roll over between any two.
import { CancellationScope, condition, isCancellation, TemporalFailure } from '@temporalio/workflow';
import { ask } from './step/ask';
import { waitWhileBlocked } from './step/blocked';
import { overBudget } from './step/budgets';
import { runCalls } from './calls/run-calls';
import { compact, compactionIsDue } from './step/compaction';
import type { Conversation, Step, Turn } from './state/conversation';
import { ensurePinned } from './step/pinning';
import { handleRefusal, handleUnpinned } from './step/no-reply';
import { accept, commit, conclude } from './step/replies';
import type { Rollover } from './transfer/rollover';
import { isCall } from '../protocol/messages';
import { publishStatus } from './state/status';
import { asSender } from './runtime/trace-context';
import { beginTurn, endTurn, joinSteering, STOPPED, type Ending } from './step/turns';

export async function converse(conversation: Conversation, rollover: Rollover): Promise<void> {
  await conversation.opening?.done;
  for (;;) {
    const { inbox } = conversation;
    if (!conversation.turn && isOver(conversation)) return;
    // The next run inherits this context, and with it the turn's trace.
    if (rollover.isDue()) await asSender(conversation.turn?.id ?? inbox.first?.id, () => rollover.attempt());

    const turn = conversation.turn ?? (isOver(conversation) ? undefined : beginTurn(conversation));
    publishStatus(conversation);
    if (!turn) {
      await condition(() => inbox.length > 0 || isOver(conversation) || rollover.isDue());
      continue;
    }
    await asSender(turn.id, async () => {
      const ending = await untilStopped(conversation, turn);
      if (ending) endTurn(conversation, turn, ending);
    });
  }
}

/** Asks Claude once and answers its calls. Returns nothing if the turn goes on. */
async function runStep(conversation: Conversation, turn: Turn): Promise<Ending | undefined> {
  await waitWhileBlocked(turn);
  const pinned = await ensurePinned(conversation);
  if (pinned.type !== 'pinned') return handleUnpinned(conversation, turn, pinned);
  const step: Step = { conversation, turn, definition: pinned.definition, number: turn.steps + 1 };

  const exceeded = overBudget(step);
  if (exceeded) return exceeded;
  joinSteering(step);
  if (compactionIsDue(step)) {
    const refusal = await compact(step);
    if (refusal) return handleRefusal(step, refusal);
  }

  const reply = await ask(step);
  if (reply.type !== 'reply') return handleRefusal(step, reply);
  const verdict = accept(step, reply);
  if (verdict.type === 'refused') return handleRefusal(step, verdict.refusal);
  if (verdict.type === 'ask_again') return undefined;

  commit(step, reply);
  const calls = reply.content.filter(isCall);
  if (calls.length === 0) return conclude(step, reply);
  conversation.transcript.appendResults(await runCalls(step, calls, reply.mark));
  return undefined;
}

async function untilStopped(conversation: Conversation, turn: Turn): Promise<Ending | undefined> {
  if (turn.stopped) return STOPPED;
  conversation.stepScope = new CancellationScope();
  try {
    return await conversation.stepScope.run(() => runStep(conversation, turn));
  } catch (error) {
    if (isCancellation(error)) return STOPPED;
    // Anything else is a bug here, which should hold the workflow until a fix is deployed.
    if (!(error instanceof TemporalFailure)) throw error;
    return { code: 'internal', message: `${error.message}: ${error.cause?.message ?? 'no cause given'}` };
  } finally {
    conversation.stepScope = undefined;
    conversation.uploads.endStep();
  }
}

function isOver({ start, lastTurnId, ending, closing, inbox }: Conversation): boolean {
  return ending !== undefined || (start.oneTurn ? lastTurnId !== undefined : closing && inbox.length === 0);
}
