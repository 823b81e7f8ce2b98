import { CompleteAsyncError, Context, log } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { parse } from '../../agent/schema';
import { resolvePolicy } from '../../agent/tool';
import { isToolError } from '../../agent/tool-error';
import type { Agent, Tool } from '../../agent/types';
import type { Call, ToolOutcome, ToolRequest, ToolResult } from '../../protocol/internal/activities';
import type { PinnedTool } from '../../protocol/internal/definition';
import { jsonBytes } from '../../protocol/limits';
import { MAX_INLINE_BYTES, type Parcel } from '../../protocol/pages';
import { errorResult, NO_ROOM } from '../../protocol/results';
import { faultOf } from '../claude/call-input';
import { withHeartbeats, type AttemptControl } from '../runtime/heartbeat';
import { countToolAttempt } from '../runtime/metrics';
import { isOrphaned, ORPHANED } from '../runtime/parent';
import { backoffMs, describeError, describeWithCauses, retryAfter } from '../runtime/retry';
import { untilAborted } from '../runtime/until-aborted';
import type { WorkerState } from '../runtime/worker-state';
import { conversationId, toParcel, readValue } from '../runtime/workflow-access';
import { approvalNeeded } from './approval-rule';
import {
  countingCrashes,
  mayHaveCrashedLocally,
  savedToolRetries,
  tooManyLost,
  type ToolRetries,
} from './lost-attempts';
import { toErrorResult, toResult } from './tool-result';
import { runUserCode, UncaughtError } from './user-code';

const DEFAULT_POLICY = resolvePolicy({});

const OUTCOME_UNKNOWN =
  'Outcome unknown: it may or may not have taken effect. It was not run again. Check before you repeat it.';

interface Attempt {
  worker: WorkerState;
  request: ToolRequest;
  agent: Agent;
  tool: Tool;
  call: Call;
  retries: ToolRetries;
}

export function runTool(worker: WorkerState, request: ToolRequest): Promise<Parcel<ToolOutcome>> {
  const { info } = Context.current();
  const retries = savedToolRetries();
  const work = async (control: AttemptControl): Promise<Parcel<ToolOutcome>> => {
    const outcome = await reachOutcome(worker, request, retries, control);
    const bytes = jsonBytes(outcome);
    // A local activity cannot send pages, because its workflow reads no signals until the activity ends.
    if (info.isLocal && bytes > MAX_INLINE_BYTES) return { value: { type: 'not_local' } };
    if (outcome.type !== 'result')
      return toParcel<ToolOutcome>(outcome, errorResult('The call did not run: its input is too large to record.'));
    if (bytes > Math.max(request.room ?? Infinity, jsonBytes(NO_ROOM) * 4)) return { value: NO_ROOM };
    return toParcel({ ...outcome, mark: worker.cache.saveResult(outcome.content, bytes) }, NO_ROOM, request.key);
  };
  return withHeartbeats(worker, work, { report: () => retries });
}

async function reachOutcome(
  worker: WorkerState,
  request: ToolRequest,
  retries: ToolRetries,
  control: AttemptControl,
): Promise<ToolOutcome> {
  const { attempt, isLocal } = Context.current().info;
  const pinned = request.tool;
  const call = request.call ?? (await readValue<Call>({ name: 'held', key: request.key }));
  const agent = worker.agents.get(request.agent);
  let tool = agent?.tools.find(({ name }) => name === pinned.name);
  const source = tool ? undefined : agent?.sources.find(({ name }) => name === pinned.source);
  let unreachable: string | undefined;
  try {
    if (source)
      tool = (await untilAborted(control.signal, () => source.list(control.signal))).find(
        ({ name }) => name === pinned.name,
      );
  } catch (error) {
    control.signal.throwIfAborted();
    unreachable = describeError(error);
  }

  // If the call still awaits approval, no earlier attempt can have run it.
  const awaitsApproval = pinned.gated && !call.approved;
  if ((pinned.atMostOnce || tool?.policy.atMostOnce) && attempt > 1 && !awaitsApproval) {
    return errorResult(`The worker was lost during this call. ${OUTCOME_UNKNOWN}`);
  }
  if (await isOrphaned(request.parentId)) return errorResult(ORPHANED);
  if (unreachable !== undefined) return handleUnreachableSource(worker, pinned, retries, unreachable);
  if (!agent || !tool) return { type: 'missing' };
  if (isLocal && (!tool.policy.local || (await mayHaveCrashedLocally()))) return { type: 'not_local' };
  const lost = tooManyLost(retries);
  if (lost) {
    log.error('A call keeps losing its worker, so it is not run again', { tool: tool.name, lost });
    return errorResult(`The worker was lost during ${lost} attempts at this call. ${OUTCOME_UNKNOWN}`);
  }
  if (pinned.atMostOnce || tool.policy.atMostOnce) control.outliveShutdown();
  const ready = { worker, request, agent, tool, call, retries };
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
    const outcome = await runUserCode(tool.name, (own) => checkAndRun(attempt, own), signal);
    if (outcome.type === 'result') count(outcome.isError ? 'error' : 'ok');
    return outcome;
  } catch (error) {
    interrupted.throwIfAborted();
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

async function checkAndRun({ request, agent, tool, call }: Attempt, signal: AbortSignal): Promise<ToolOutcome> {
  const fault = faultOf(call.input);
  const parsed = fault === undefined ? await tool.parse(call.input) : { error: fault };
  if ('error' in parsed)
    return errorResult(`Invalid input for ${tool.name}: ${describeError(parsed.error)}. Correct it and call again.`);
  const schema = tool.context ?? agent.context;
  const context = schema ? await parse(schema, request.context) : { value: request.context };
  if ('error' in context) {
    // The reason may quote the context, which Claude must not see.
    log.error("The conversation's context does not fit a tool", { tool: tool.name, reason: context.error });
    return errorResult(`${tool.name} cannot be used in this conversation.`);
  }

  const approval = call.approved ? undefined : await approvalNeeded(tool, request.tool, parsed.value, context.value);
  if (approval) return approval;
  const input = call.approved?.input ?? parsed.value;
  const maxChars = agent.limits.maxResultChars;
  if ('agent' in tool.body)
    return { type: 'delegate', agent: tool.body.agent.name, message: (input as { task: string }).task, maxChars };

  signal.throwIfAborted();
  const value = await tool.body.run(input, {
    context: context.value,
    idempotencyKey: request.key,
    signal,
    conversationId: conversationId(),
    callId: call.id,
    attempt: Context.current().info.attempt,
  });
  return toResult(value, maxChars);
}

/** The error result for a failed attempt, or nothing if it should be retried. */
function giveUp({ request, agent, tool, retries }: Attempt, error: unknown): ToolResult | undefined {
  if (isToolError(error)) return toErrorResult(error.content, agent.limits.maxResultChars);
  // The tool may still be running, and another attempt would meet the same bug.
  if (error instanceof UncaughtError) return errorResult(`${error.message}. ${OUTCOME_UNKNOWN}`);
  const failures = ++retries.failures;
  log.warn('Tool failed', { tool: tool.name, failures, error });
  if (error instanceof CompleteAsyncError) {
    return errorResult(
      `${tool.name} threw CompleteAsyncError, which a tool cannot use. ${OUTCOME_UNKNOWN} ` +
        'A tool must wait for its result, or return at once and have the result sent to the conversation as a message.',
    );
  }
  const isFinal = error instanceof ApplicationFailure && error.nonRetryable;
  // After a dropped connection, as after a timeout, we cannot know whether the call took effect.
  if (!isFinal && (tool.policy.atMostOnce || request.tool.atMostOnce))
    return errorResult(`${tool.name} did not finish (${describeWithCauses(error)}). ${OUTCOME_UNKNOWN}`);
  if (!isFinal && failures < tool.policy.maximumAttempts) return undefined;
  return errorResult(`${tool.name} failed${failures > 1 ? ` ${failures} times` : ''}: ${describeWithCauses(error)}`);
}
