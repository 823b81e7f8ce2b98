// `onTurnEnd`. It runs beside the next turn, so that a slow meter does not slow the conversation.
import { CancellationScope, condition, startChild, workflowInfo } from '@temporalio/workflow';
import type { TurnReport } from '../../protocol/internal/activities';
import type { Outcome } from '../../protocol/internal/reads';
import { CARRIER_WORKFLOW } from '../../protocol/internal/signals';
import type { claudeAgentCarrier } from '../carrier';
import { childId } from '../runtime/child-id';
import { runReport } from '../runtime/run-report';
import type { Conversation } from '../state/conversation';
import type { Turn } from '../state/turn';
import { endingOf } from '../state/turn-log';

/** With this many turns that the hook has not taken, the next one waits. */
export const MAX_UNREPORTED = 100;
/** A run's caller, or a sub-agent's parent, waits no longer than this for the hook. */
const LAST_WAIT_MS = 5000;

export function reportTurn(
  conversation: Conversation,
  { id, origin = 'user' }: Pick<Turn, 'id' | 'origin'>,
  outcome: Outcome,
): void {
  const { start, pin, endedEarly = [] } = conversation.state;
  const { definition, reportForMs } = pin;
  const turns = [...endedEarly, { id, number: conversation.turnLog.of(id)?.number ?? 0, origin, ...endingOf(outcome) }];
  const isKnown = definition !== undefined || reportForMs !== undefined;
  conversation.setEndedEarly(isKnown ? undefined : turns.slice(-MAX_UNREPORTED));
  if (definition && !definition.hooks?.includes('onTurnEnd')) return;
  const retryForMs = definition?.limits.blockedForMs ?? reportForMs;
  if (retryForMs === undefined) return;
  const common = { agent: start.agent, context: start.context, conversationId: workflowInfo().workflowId, retryForMs };
  for (const report of turns.map((ended) => ({ ...common, turn: ended }))) {
    conversation.addUnreported(report);
    deliverReport(conversation, report);
  }
}

/** The report stays in the saved state until the hook has returned, so the run after a rollover calls this again. */
export function deliverReport(conversation: Conversation, report: TurnReport): void {
  void CancellationScope.nonCancellable(async () => {
    await runReport(report);
    conversation.removeUnreported(report);
  });
}

/** For a workflow that is about to end. Each report that the hook does not take soon goes on in a carrier. */
export async function finishReports(conversation: Conversation): Promise<void> {
  await condition(() => unreportedCount(conversation) === 0, LAST_WAIT_MS, { summary: 'Waiting for onTurnEnd' });
  for (const [index, report] of (conversation.state.unreported ?? []).entries()) {
    await startChild<typeof claudeAgentCarrier>(CARRIER_WORKFLOW, {
      workflowId: childId('carrier', `${workflowInfo().runId}-report-${index}`),
      args: [null, report],
      parentClosePolicy: 'ABANDON',
      staticSummary: 'Carries an ended turn to onTurnEnd',
    });
  }
}

export function unreportedCount({ state }: Conversation): number {
  return state.unreported?.length ?? 0;
}

export function untilReported(conversation: Conversation, atMost: number): Promise<void> {
  return condition(() => unreportedCount(conversation) <= atMost);
}
