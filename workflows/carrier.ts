import {
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  setHandler,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { TurnReport } from '../protocol/internal/activities';
import { INTERNAL_QUERIES, type ReadRequest } from '../protocol/internal/reads';
import { CARRIER_SIGNALS, type CarrierProbe } from '../protocol/internal/signals';
import { pageOfLines } from '../protocol/pages';
import { runReport } from './runtime/run-report';
import { guardAgainstLateQueries, setQueryHandler } from './sdk/late-query';
import { copyView } from './transfer/copy-view';

const PROBE_INTERVAL = '30s';

interface Source {
  workflowId: string;
  runId: string;
}

/**
 * Carries what must outlive a conversation's run: its state, or a turn that `onTurnEnd` has yet to take. A 0.1.0 worker
 * knows only the first. The `null` makes it fail its task, so that Temporal offers the report to another worker.
 */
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
