import { log, TemporalFailure } from '@temporalio/workflow';
import type { TurnReport } from '../../protocol/internal/activities';
import { runActivity } from './activities';

/** Gives an ended turn to `onTurnEnd`. If the activity gives up, the log is the only place left for its usage. */
export async function runReport(report: TurnReport): Promise<void> {
  try {
    await runActivity('claudeAgent.turnEnded', report, { summary: 'onTurnEnd' });
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    log.error('onTurnEnd failed for good', { turnId: report.turn.id, usage: report.turn.usage });
  }
}
