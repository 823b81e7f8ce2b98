import {
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  log,
  setHandler,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { TurnReport } from '../../protocol/internal/activities';
import { INTERNAL_QUERIES, type ReadRequest } from '../../protocol/internal/reads';
import { CARRIER_SIGNALS, type CarrierProbe } from '../../protocol/internal/signals';
import { pageOfLines } from '../../protocol/pages';
import { guardAgainstLateQueries, setQueryHandler } from '../sdk/late-query';
import { runActivity } from './activities';
import { copyView } from './copy-view';

const PROBE_INTERVAL = '30s';

interface Source {
  workflowId: string;
  runId: string;
}

/** Carries what must outlive a conversation's run: its state, or else a turn that `onTurnEnd` has yet to take. */
export function claudeAgentCarrier(source: Source | null, report?: TurnReport): Promise<void> {
  return source === null ? runReport(report!) : carryState(source);
}

/**
 * Holds a conversation's state during a rollover, when that state is too large for the next run's input.
 * The next run then needs nothing from the closed one. A carrier has no timeout, since workers may be
 * down for days in the middle. Instead it keeps asking the conversation whether it is still needed.
 */
async function carryState(source: Source): Promise<void> {
  guardAgainstLateQueries();
  let lines: string[] | undefined;
  let released = false;
  setHandler(defineSignal(CARRIER_SIGNALS.release), () => void (released = true));
  setQueryHandler(INTERNAL_QUERIES.read, ({ offset }: ReadRequest) => pageOfLines(lines ?? [], offset, 0));
  copyView(source, { name: 'snapshot' }).then(
    (snapshot) => (snapshot.lines.length > 0 ? (lines = snapshot.lines) : (released = true)),
    () => (released = true),
  );

  const conversation = getExternalWorkflowHandle(source.workflowId);
  let announced = false;
  for (;;) {
    await condition(() => released || (lines !== undefined && !announced), PROBE_INTERVAL, {
      summary: 'Waiting for the next run',
    });
    if (released) return;
    announced = lines !== undefined;
    try {
      await conversation.signal(CARRIER_SIGNALS.probe, {
        carrierId: workflowInfo().workflowId,
        loaded: announced,
      } satisfies CarrierProbe);
    } catch (error) {
      // The conversation has ended.
      if (error instanceof TemporalFailure) return;
      throw error;
    }
  }
}

/** Gives an ended turn to `onTurnEnd`. If the activity gives up, the log is the only place left for its usage. */
async function runReport(report: TurnReport): Promise<void> {
  try {
    await runActivity({ name: 'claudeAgent.turnEnded', input: report, summary: 'onTurnEnd' });
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    log.error('onTurnEnd failed for good', { turnId: report.turn.id, usage: report.turn.usage });
  }
}
