// Limits the attempts of a call whose workers keep dying. A lost worker is seldom the tool's fault, but it can be.
import { Context } from '@temporalio/activity';
import { savedRetryState, type RetryState } from '../runtime/retry-state';
import { untilAborted } from '../../protocol/until-aborted';
import { conversationId, describeQuickly } from '../runtime/workflow-access';
import { heartbeatNow } from '../sdk/heartbeat-throttle';

/** Attempts during which the tool ran and its worker vanished. */
const MAX_CRASHES = 4;
/** These also include deploys, and attempts that were sent to a worker which was already dead. */
const MAX_LOST_ATTEMPTS = 10;
/** Time for a finished call's result to reach Temporal, before the next suspect may take the process down. */
const REPORT_MS = 1000;
const JUST_STARTED_S = 60;

export interface ToolRetries extends RetryState {
  crashes?: number;
  /** Attempts that are known to have had no effect. */
  notRun?: number;
  /** An attempt has got past the approval rule, and has begun to run the tool. */
  begun?: true;
}

/** Ends when every call in this process that is on its last chance has ended. */
let lastChances: Promise<unknown> = Promise.resolve();

export function savedToolRetries(): ToolRetries {
  const { isLocal, attempt, heartbeatDetails } = Context.current().info;
  if (isLocal) return { failures: attempt - 1 };
  const saved = savedRetryState();
  if (attempt === 1) return saved;
  // A first attempt records nothing before it runs, so one that has not reported its end counts as a crash.
  const details = (heartbeatDetails ?? {}) as Partial<ToolRetries>;
  const { crashes = Math.min(attempt - 1 - saved.failures, 1), notRun, begun } = details;
  return { ...saved, crashes, notRun, begun };
}

/** Returns once Temporal has them, so that they survive a crash. */
export function saveToolRetries(retries: ToolRetries): Promise<void> {
  const context = Context.current();
  // In a repeated attempt the worker has had a heartbeat already, which must not arrive last.
  if (context.info.attempt > 1) context.heartbeat(retries);
  return heartbeatNow(retries);
}

/** The number of lost attempts, if they are too many for the call to have another. */
export function tooManyLost({ failures, crashes = 0 }: ToolRetries): number | undefined {
  const lost = Context.current().info.attempt - 1 - failures;
  if (lost >= MAX_LOST_ATTEMPTS) return lost;
  return crashes >= MAX_CRASHES ? crashes : undefined;
}

/**
 * A local call is part of a workflow task, and starts at attempt 1 each time that task is retried. If the task keeps
 * failing, the call must become a normal activity, whose crashes are counted. Asking costs the round trip that a local
 * call is meant to save, so only a process that has just started, perhaps after such a crash, asks.
 */
export async function mayHaveCrashedLocally(): Promise<boolean> {
  if (process.uptime() > JUST_STARTED_S) return false;
  const described = await describeQuickly(conversationId()).catch(() => undefined);
  return (described?.raw.pendingWorkflowTask?.attempt ?? 1) > 2;
}

/** A crash cannot report itself. So a repeated attempt is recorded as one before it runs, and cleared if it ends. */
export async function countingCrashes<T>(retries: ToolRetries, signal: AbortSignal, run: () => Promise<T>): Promise<T> {
  const context = Context.current();
  if (context.info.isLocal) return run();
  const { crashes = 0 } = retries;
  const attempt = async (): Promise<T> => {
    if (context.info.attempt === 1) return run();
    retries.crashes = crashes + 1;
    await untilAborted(signal, () => saveToolRetries(retries));
    return run();
  };
  try {
    return await (crashes === MAX_CRASHES - 1 ? oneAtATime(signal, attempt) : attempt());
  } catch (error) {
    retries.crashes = crashes;
    context.heartbeat(retries);
    throw error;
  }
}

/** Calls that shared three crashes take their last chances in turn, so that the guilty one cannot spend the others'. */
async function oneAtATime<T>(signal: AbortSignal, attempt: () => Promise<T>): Promise<T> {
  const earlier = lastChances;
  let release = (): void => {};
  lastChances = Promise.all([earlier, new Promise<void>((resolve) => (release = resolve))]).then(() => {});
  try {
    await untilAborted(signal, () => earlier);
    return await attempt();
  } finally {
    setTimeout(release, REPORT_MS).unref();
  }
}
