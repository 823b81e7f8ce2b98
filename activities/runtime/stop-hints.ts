// Temporal tells an activity of a stop only in its answer to a heartbeat, and heartbeats are seconds apart. A hint
// makes the activity send one now. It decides nothing, so one that is lost or false does no harm.
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { followStream, STOPS, streamKey, type Channel, type Run } from '../../protocol/channel';

export function sendStopHint(channel: Channel, run: Run, at: number): void {
  channel.append(streamKey(run, STOPS), String(at)).catch(() => undefined);
}

/** Calls `onHint` for each stop since the current activity was scheduled, until `signal` aborts. */
export function followStopHints(channel: Channel, signal: AbortSignal, onHint: () => void): void {
  const { scheduledTimestampMs } = Context.current().info;
  const pause = (): Promise<void> => sleep(1000, undefined, { signal });
  void followStream(channel, streamKey(currentRun(), STOPS), { signal, pause }, (at) => {
    if (Number(at) >= scheduledTimestampMs) onHint();
  });
}

export function currentRun(): Run {
  const { namespace, workflowExecution: { workflowId = '', runId = '' } = {} } = Context.current().info;
  return { namespace, workflowId, runId };
}
