// In Temporal SDK 1.28, `NativeConnection.withAbortSignal` stores the signal and never acts on it. An activity's
// client uses that connection, so a stopped attempt would wait for its slowest query.
// Delete this file once an abort cancels such a call: `withHeartbeats` already gives the client the attempt's signal.
import { Context } from '@temporalio/activity';
import { untilAborted } from '../../protocol/until-aborted';

const attemptSignals = new WeakMap<Context, AbortSignal>();

export function setAttemptSignal(signal: AbortSignal): void {
  attemptSignals.set(Context.current(), signal);
}

/** Stops waiting for `call` when the current attempt's signal aborts. The request itself goes on. */
export function abortWithAttempt<T>(call: () => Promise<T>): Promise<T> {
  const signal = attemptSignals.get(Context.current());
  return signal ? untilAborted(signal, call) : call();
}
