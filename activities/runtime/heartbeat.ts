import { CompleteAsyncError, Context } from '@temporalio/activity';
import { ActivityCancelledError, ActivityNotFoundError, type Client } from '@temporalio/client';
import type { Host } from './worker-state';
import { retryAfter } from './retry';

/** With nothing new to report, a heartbeat serves only to hear of a stop. */
const QUIET_INTERVAL_MS = 500;

const attemptSignals = new WeakMap<Context, AbortSignal>();

export interface Pulse {
  /** Aborts when the attempt is no longer wanted. */
  signal: AbortSignal;
  /** Lets the attempt finish although its worker is shutting down. */
  outliveShutdown(): void;
}

/**
 * Runs an activity's work with heartbeats from its start. They go straight to the server as well
 * as through the worker, whose throttle would delay live text and stops by seconds, and can only
 * be lowered for all of a host's activities at once.
 */
export async function heartbeating<T>(
  host: Host,
  work: (pulse: Pulse) => Promise<T>,
  report?: () => unknown,
): Promise<T> {
  const context = Context.current();
  const { info, client, cancellationSignal } = context;
  const controller = new AbortController();
  attemptSignals.set(context, controller.signal);
  let outlivesShutdown = false;
  const cancel = (): void => {
    if (!outlivesShutdown || !context.cancellationDetails?.workerShutdown) controller.abort(cancellationSignal.reason);
  };
  cancellationSignal.addEventListener('abort', cancel);
  if (cancellationSignal.aborted) cancel();

  const slowest = (info.heartbeatTimeoutMs || Infinity) / 3;
  const quietMs = Math.min(Math.max(host.heartbeatIntervalMs, QUIET_INTERVAL_MS), slowest);
  let last = { json: JSON.stringify(report?.()), at: Date.now() };
  let sending: Promise<void> | undefined;
  const beat = (): void => {
    const details = report?.();
    const json = JSON.stringify(details);
    if (sending || (json === last.json && Date.now() - last.at < quietMs)) return;
    last = { json, at: Date.now() };
    context.heartbeat(details);
    sending = sendHeartbeat(context, details, controller).finally(() => (sending = undefined));
  };

  // Temporal puts the client's calls under the activity's own signal, which aborts even on a shutdown that it outlives.
  return client.withAbortSignal(controller.signal, async () => {
    const timer = info.isLocal ? undefined : setInterval(beat, Math.min(host.heartbeatIntervalMs, slowest));
    try {
      // An attempt that sat in a stalled worker may be another's by now, and must not begin.
      if (Date.now() - info.currentAttemptScheduledTimestampMs > slowest) {
        await sendHeartbeat(context, report?.(), controller);
        controller.signal.throwIfAborted();
      }
      return await work({ signal: controller.signal, outliveShutdown: () => (outlivesShutdown = true) });
    } catch (error) {
      clearInterval(timer);
      if (controller.signal.aborted) throw await interruption(host, context, controller.signal.reason);
      // The next attempt, and any reader, learns from these details what became of this one.
      await sending;
      if (!info.isLocal) context.heartbeat(report?.());
      throw error;
    } finally {
      clearInterval(timer);
    }
  });
}

async function sendHeartbeat({ client, info }: Context, details: unknown, controller: AbortController): Promise<void> {
  const { namespace, activityId, workflowExecution } = info;
  const serializationContext = {
    type: 'activity',
    namespace,
    activityId,
    workflowId: workflowExecution?.workflowId,
    isLocal: false,
  } as const;
  try {
    await apartFromAttempt(client, info.heartbeatTimeoutMs || 10_000, () =>
      client.activity.heartbeat(info.taskToken, details, { serializationContext }),
    );
  } catch (error) {
    // Any other error is the server's, and the next heartbeat may get through.
    if (error instanceof ActivityCancelledError || error instanceof ActivityNotFoundError) controller.abort(error);
  }
}

async function interruption(
  host: Host,
  { client, info, cancellationDetails }: Context,
  reason: unknown,
): Promise<unknown> {
  if (reason instanceof ActivityCancelledError) {
    const report = (): Promise<void> => client.activity.reportCancellation(info.taskToken);
    await apartFromAttempt(client, 5000, report).catch(() => undefined);
    return new CompleteAsyncError();
  }
  // The attempt is already another worker's, so there is nothing to report.
  if (reason instanceof ActivityNotFoundError) return new CompleteAsyncError();
  if (cancellationDetails?.workerShutdown) return retryAfter(host, 'WorkerShutdown', 'The worker is shutting down.', 0);
  return reason;
}

/** For a call that must get through after the attempt's signal has aborted. */
function apartFromAttempt(client: Client, timeoutMs: number, call: () => Promise<void>): Promise<void> {
  return client.withAbortSignal(new AbortController().signal, () => client.withDeadline(Date.now() + timeoutMs, call));
}

/** Gives up a call when the attempt is no longer wanted. In SDK 1.28 a worker's connection ignores abort signals. */
export function whileWanted<T>(call: () => Promise<T>): Promise<T> {
  const signal = attemptSignals.get(Context.current());
  return signal ? untilAborted(signal, call) : call();
}

/** Settles when `work` does or `signal` aborts, so that code which ignores its signal holds nothing up. */
export function untilAborted<T>(signal: AbortSignal, work: () => T | Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    Promise.resolve()
      .then(work)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener('abort', abort));
  });
}
