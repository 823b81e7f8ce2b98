import { CompleteAsyncError, Context, log } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { isDecline } from '../../agent/decline';
import { NotRun } from '../../agent/not-run';
import { resolvePolicy } from '../../agent/tool';
import { isToolError } from '../../agent/tool-error';
import type { Call, ToolOutcome, ToolRequest, ToolResult } from '../../protocol/internal/activities';
import type { PinnedTool } from '../../protocol/internal/definition';
import { jsonBytes } from '../../protocol/limits';
import { hiddenFrom010, MAX_INLINE_BYTES, type Parcel, type Returned } from '../../protocol/pages';
import { errorResult, NO_ROOM } from '../../protocol/results';
import { parseContext } from '../hooks/context';
import { withHeartbeats, type AttemptControl } from '../runtime/heartbeat';
import { countToolAttempt } from '../runtime/metrics';
import { isOrphaned, ORPHANED } from '../runtime/parent';
import { backoffMs, describeError, describeWithCauses, retryAfter } from '../runtime/retry';
import type { WorkerState } from '../runtime/worker-state';
import { toParcel, readValue } from '../runtime/workflow-access';
import { advanceCall, cannotUse, maxCharsOf, type ReadyCall } from './advance-call';
import {
  countingCrashes,
  mayHaveCrashedLocally,
  savedToolRetries,
  tooManyLost,
  type ToolRetries,
} from './lost-attempts';
import { ProgressPublisher } from './progress';
import { listTools } from './sources';
import { toErrorResult } from './tool-result';
import { runUserCode, UncaughtError } from './user-code';

const DEFAULT_POLICY = resolvePolicy({});

const OUTCOME_UNKNOWN =
  'Outcome unknown: it may or may not have taken effect. It was not run again. Check before you repeat it.';

interface Attempt extends ReadyCall {
  worker: WorkerState;
  retries: ToolRetries;
}

export function runTool(worker: WorkerState, request: ToolRequest): Promise<Returned<ToolOutcome>> {
  const { info } = Context.current();
  const retries = savedToolRetries();
  const pack = async (outcome: ToolOutcome): Promise<Parcel<ToolOutcome>> => {
    const bytes = jsonBytes(outcome);
    // A local activity cannot send pages, because its workflow reads no signals until the activity ends.
    if (info.isLocal && bytes > MAX_INLINE_BYTES) return { value: { type: 'not_local' } };
    if (outcome.type !== 'result')
      return toParcel<ToolOutcome>(outcome, errorResult('The call did not run: its input is too large to record.'));
    if (bytes > Math.max(request.room ?? Infinity, jsonBytes(NO_ROOM) * 4)) return { value: NO_ROOM };
    return toParcel({ ...outcome, mark: worker.cache.saveResult(outcome.content, bytes) }, NO_ROOM, request.key);
  };
  let publisher: ProgressPublisher | undefined;
  const report = (): unknown => ({ ...retries, progress: publisher?.details });
  const work = async (control: AttemptControl): Promise<Returned<ToolOutcome>> => {
    publisher = new ProgressPublisher(worker, request, control, report);
    const outcome = await reachOutcome(worker, request, retries, control, publisher).finally(() => publisher?.end());
    const parcel = await pack(outcome);
    return isBeyond010(outcome) ? hiddenFrom010(parcel) : parcel;
  };
  return withHeartbeats(worker, work, { report });
}

function isBeyond010(outcome: ToolOutcome): boolean {
  if (outcome.type === 'result') return outcome.declined !== undefined;
  return outcome.type === 'wait' || outcome.type === 'hand_off' || (outcome.type === 'delegate' && !!outcome.wrapped);
}

async function reachOutcome(
  worker: WorkerState,
  request: ToolRequest,
  retries: ToolRetries,
  control: AttemptControl,
  publisher: ProgressPublisher,
): Promise<ToolOutcome> {
  const { attempt, isLocal } = Context.current().info;
  const pinned = request.tool;
  const call = request.call ?? (await readValue<Call>({ name: 'held', key: request.key }));
  const agent = worker.agents.get(request.hookOwner ?? request.agent);
  let tool = agent?.tools.find(({ name }) => name === pinned.name);
  const source = tool ? undefined : agent?.sources.find(({ name }) => name === pinned.source);
  let unreachable: string | undefined;
  try {
    if (source) {
      // The server's headers may depend on the context, so one that does not fit must not reach them.
      const context = await parseContext(agent, request.context);
      if ('error' in context && attempt === 1) return cannotUse(pinned, context.error);
      if ('error' in context) return errorResult(`${pinned.name} can no longer be used. ${OUTCOME_UNKNOWN}`);
      const listed = await listTools(source, context.value, control.signal);
      tool = listed.find(({ name }) => name === pinned.name);
    }
  } catch (error) {
    control.signal.throwIfAborted();
    unreachable = describeError(error);
  }

  // No earlier attempt can have run the tool if the call still awaits approval or its wait, or has finished.
  const cannotHaveRun = (pinned.gated && !call.approved) || (pinned.waits && !call.waiting) || call.finished;
  if ((pinned.atMostOnce || tool?.policy.atMostOnce) && attempt - 1 > (retries.notRun ?? 0) && !cannotHaveRun) {
    return errorResult(`The worker was lost during this call. ${OUTCOME_UNKNOWN}`);
  }
  if (await isOrphaned(request.parentId)) return errorResult(ORPHANED);
  if (unreachable !== undefined) return handleUnreachableSource(worker, pinned, retries, unreachable);
  if (!agent || !tool || (request.hookOwner !== undefined && !agent.wrapCall)) return { type: 'missing' };
  if (isLocal && (!tool.policy.local || (await mayHaveCrashedLocally()))) return { type: 'not_local' };
  const lost = tooManyLost(retries);
  if (lost) {
    log.error('A call keeps losing its worker, so it is not run again', { tool: tool.name, lost });
    return errorResult(`The worker was lost during ${lost} attempts at this call. ${OUTCOME_UNKNOWN}`);
  }
  if (pinned.atMostOnce || tool.policy.atMostOnce) control.outliveShutdown();
  const ready = { worker, request, agent, tool, call, retries, publisher };
  return countingCrashes(retries, control.signal, () => runWithTimeout(ready, control.signal));
}

/** An MCP server that cannot be reached may be restarting, so the call gets as many attempts as a failing tool does. */
function handleUnreachableSource(
  worker: WorkerState,
  { atMostOnce }: PinnedTool,
  retries: ToolRetries,
  reason: string,
): ToolResult {
  if (!atMostOnce && ++retries.failures < DEFAULT_POLICY.maximumAttempts)
    throw retryAfter(worker, 'ToolFailed', reason, backoffMs(retries.failures, DEFAULT_POLICY.initialIntervalMs));
  const repeated = Context.current().info.attempt > 1;
  return errorResult(repeated ? `${reason} An earlier attempt at this call may have taken effect.` : reason);
}

async function runWithTimeout(attempt: Attempt, interrupted: AbortSignal): Promise<ToolOutcome> {
  const { agent, tool } = attempt;
  const timeout = new AbortController();
  const timer = setTimeout(
    () => timeout.abort(new Error(`It timed out after ${tool.policy.timeoutMs} ms.`)),
    tool.policy.timeoutMs,
  );
  const signal = AbortSignal.any([interrupted, timeout.signal]);
  const startedAt = performance.now();
  const count = (outcome: 'ok' | 'error' | 'retry'): void =>
    countToolAttempt(agent.name, tool.name, outcome, performance.now() - startedAt);
  try {
    const outcome = await runUserCode(tool.name, (own) => advanceCall(attempt, own), signal);
    if (outcome.type === 'result') count(outcome.isError ? 'error' : 'ok');
    return outcome;
  } catch (error) {
    interrupted.throwIfAborted();
    if (error instanceof NotRun) return handleNotRun(attempt, error);
    const result = giveUp(attempt, error);
    count(result ? 'error' : 'retry');
    if (result) return result;
    const { worker, retries } = attempt;
    const asked =
      error instanceof ApplicationFailure && Number.isFinite(error.nextRetryDelay)
        ? (error.nextRetryDelay as number)
        : undefined;
    throw retryAfter(
      worker,
      'ToolFailed',
      describeWithCauses(error),
      asked ?? backoffMs(retries.failures, tool.policy.initialIntervalMs),
    );
  } finally {
    clearTimeout(timer);
  }
}

function handleNotRun({ worker, tool, retries }: Attempt, { message, retryAfterMs }: NotRun): ToolResult {
  retries.notRun = (retries.notRun ?? 0) + 1;
  const { maximumAttempts, initialIntervalMs } = tool.policy.atMostOnce ? DEFAULT_POLICY : tool.policy;
  if (++retries.failures < maximumAttempts)
    throw retryAfter(worker, 'ToolFailed', message, retryAfterMs ?? backoffMs(retries.failures, initialIntervalMs));
  return errorResult(`${tool.name} did not run: ${message}`);
}

/** The error result for a failed attempt, or nothing if it should be retried. */
function giveUp(attempt: Attempt, error: unknown): ToolResult | undefined {
  const { request, tool, retries } = attempt;
  if (isToolError(error)) return toErrorResult(error.content, maxCharsOf(attempt));
  if (isDecline(error)) return { ...errorResult(`Declined: ${describeError(error)}`), declined: describeError(error) };
  // The tool may still be running, and another attempt would meet the same bug.
  if (error instanceof UncaughtError) return errorResult(`${error.message}. ${OUTCOME_UNKNOWN}`);
  const failures = ++retries.failures;
  log.warn('Tool failed', { tool: tool.name, failures, error });
  if (error instanceof CompleteAsyncError) {
    return errorResult(
      `${tool.name} threw CompleteAsyncError, which a tool cannot use. ${OUTCOME_UNKNOWN} ` +
        'A tool whose result comes later must be marked external.',
    );
  }
  const isFinal = error instanceof ApplicationFailure && error.nonRetryable;
  // After a dropped connection, as after a timeout, we cannot know whether the call took effect.
  if (!isFinal && (tool.policy.atMostOnce || request.tool.atMostOnce))
    return errorResult(`${tool.name} did not finish (${describeWithCauses(error)}). ${OUTCOME_UNKNOWN}`);
  if (!isFinal && failures < tool.policy.maximumAttempts) return undefined;
  return errorResult(`${tool.name} failed${failures > 1 ? ` ${failures} times` : ''}: ${describeWithCauses(error)}`);
}
