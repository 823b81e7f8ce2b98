// `onTurnEnd`. It runs beside the next turn, so that a slow meter does not slow the conversation.
import { CancellationScope, condition, log, TemporalFailure } from '@temporalio/workflow';
import type { Outcome } from '../../protocol/internal/reads';
import type { EndedTurn } from '../../protocol/public';
import { runActivity } from '../runtime/activities';
import type { Conversation } from '../state/conversation';
import type { Unreported } from '../state/saved-state';
import type { Turn } from '../state/turn';

/** With this many turns that the hook has not taken, the next one waits. */
export const MAX_UNREPORTED = 100;

export function reportTurn(conversation: Conversation, { id, origin = 'user' }: Turn, outcome: Outcome): void {
  const { start, pin } = conversation.state;
  if (!pin.definition?.hooks?.includes('onTurnEnd')) return;
  const { usage, cost } = outcome.type === 'result' ? outcome.result : outcome.failure;
  const error = outcome.type === 'failure' ? outcome.failure : undefined;
  const turn: EndedTurn = {
    id,
    number: conversation.turnLog.of(id)?.number ?? 0,
    origin,
    status: error ? (error.code === 'stopped' ? 'stopped' : 'failed') : 'done',
    usage,
    cost,
    error: error && { code: error.code, message: error.message, requestId: error.requestId },
  };
  const report = { agent: start.agent, context: start.context, turn, retryForMs: pin.definition.limits.blockedForMs };
  conversation.addUnreported(report);
  deliverReport(conversation, report);
}

/** The report stays in the saved state until the hook has returned, so the run after a rollover calls this again. */
export function deliverReport(conversation: Conversation, report: Unreported): void {
  void CancellationScope.nonCancellable(async () => {
    try {
      await runActivity('claudeAgent.turnEnded', report, { summary: 'onTurnEnd' });
    } catch (error) {
      if (!(error instanceof TemporalFailure)) throw error;
      log.error('onTurnEnd failed for good', { turnId: report.turn.id, usage: report.turn.usage });
    }
    conversation.removeUnreported(report);
  });
}

export function unreportedCount({ state }: Conversation): number {
  return state.unreported?.length ?? 0;
}

export function untilReported(conversation: Conversation, atMost: number): Promise<void> {
  return condition(() => unreportedCount(conversation) <= atMost);
}
