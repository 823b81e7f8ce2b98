import { CompleteAsyncError, Context } from '@temporalio/activity';
import { ActivityCancelledError, ActivityNotFoundError } from '@temporalio/client';
import { activityClient } from '../sdk/context-client';
import { heartbeatNow, reportCancellation } from '../sdk/heartbeat-throttle';
import { setAttemptSignal } from '../sdk/ignored-abort-signal';
import { retryAfter } from './retry';
import type { WorkerState } from './worker-state';

/** When there is nothing new to report, a heartbeat only checks for a stop, so it can be sent less often. */
const QUIET_INTERVAL_MS = 500;

export interface AttemptControl {
  /** Aborts when the attempt is cancelled, has timed out, or must end because its worker is shutting down. */
  signal: AbortSignal;
  /** Lets the attempt finish although its worker is shutting down. */
  outliveShutdown(): void;
}

/**
 * Runs an activity's work and sends heartbeats from its start, with what `report` returns as their details. Each
 * heartbeat goes through the worker, and also straight to the server to avoid the worker's throttle.
 */
export async function withHeartbeats<T>(
  worker: WorkerState,
  work: (control: AttemptControl) => Promise<T>,
  report?: () => unknown,
): Promise<T> {
  const context = Context.current();
  const { info, cancellationSignal } = context;
  const controller = new AbortController();
  setAttemptSignal(controller.signal);
  let outlivesShutdown = false;
  const cancel = (): void => {
    if (!outlivesShutdown || !context.cancellationDetails?.workerShutdown) controller.abort(cancellationSignal.reason);
  };
  cancellationSignal.addEventListener('abort', cancel);
  if (cancellationSignal.aborted) cancel();

  const maxIntervalMs = (info.heartbeatTimeoutMs || Infinity) / 3;
  const quietMs = Math.min(Math.max(worker.heartbeatIntervalMs, QUIET_INTERVAL_MS), maxIntervalMs);
  let last = { json: JSON.stringify(report?.()), at: Date.now() };
  let sending: Promise<void> | undefined;
  const beat = (): void => {
    const details = report?.();
    const json = JSON.stringify(details);
    if (sending || (json === last.json && Date.now() - last.at < quietMs)) return;
    last = { json, at: Date.now() };
    context.heartbeat(details);
    sending = sendHeartbeat(details, controller).finally(() => (sending = undefined));
  };

  // By default the client's calls use the activity's own signal. That signal aborts on a shutdown, even if this attempt
  // is allowed to outlive the shutdown, so we replace it with ours.
  return activityClient().withAbortSignal(controller.signal, async () => {
    const timer = info.isLocal ? undefined : setInterval(beat, Math.min(worker.heartbeatIntervalMs, maxIntervalMs));
    try {
      // If this attempt waited in a stalled worker, Temporal may have given the activity to another. Check before
      // starting.
      if (Date.now() - info.currentAttemptScheduledTimestampMs > maxIntervalMs) {
        await sendHeartbeat(report?.(), controller);
        controller.signal.throwIfAborted();
      }
      return await work({ signal: controller.signal, outliveShutdown: () => (outlivesShutdown = true) });
    } catch (error) {
      clearInterval(timer);
      if (controller.signal.aborted) throw await errorForAbort(worker, context, controller.signal.reason);
      // Send the final details, from which the next attempt and any reader learn how this attempt ended.
      await sending;
      if (!info.isLocal) context.heartbeat(report?.());
      throw error;
    } finally {
      clearInterval(timer);
    }
  });
}

/** Whether the workflow can still record a result: the attempt goes on, or was aborted by a stop or a shutdown. */
export function canStillReport(signal: AbortSignal): boolean {
  const { cancelRequested, workerShutdown } = Context.current().cancellationDetails ?? {};
  return (
    !signal.aborted || signal.reason instanceof ActivityCancelledError || Boolean(cancelRequested || workerShutdown)
  );
}

async function sendHeartbeat(details: unknown, controller: AbortController): Promise<void> {
  try {
    await heartbeatNow(details);
  } catch (error) {
    // Any other error is a fault of the server, and the next heartbeat may get through.
    if (error instanceof ActivityCancelledError || error instanceof ActivityNotFoundError) controller.abort(error);
  }
}

/** The error with which an aborted attempt ends. `CompleteAsyncError` tells the worker to report nothing. */
async function errorForAbort(worker: WorkerState, { cancellationDetails }: Context, reason: unknown): Promise<unknown> {
  if (reason instanceof ActivityCancelledError) {
    await reportCancellation().catch(() => undefined);
    return new CompleteAsyncError();
  }
  // The server no longer knows this attempt, and another worker may have the activity. There is nothing to report.
  if (reason instanceof ActivityNotFoundError) return new CompleteAsyncError();
  if (cancellationDetails?.workerShutdown)
    return retryAfter(worker, 'WorkerShutdown', 'The worker is shutting down.', 0);
  return reason;
}
