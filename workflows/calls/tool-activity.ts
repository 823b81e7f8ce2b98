// Runs the activity of one call, until a worker that has its tool has taken it.
import { CancellationScope, isCancellation, sleep, TemporalFailure } from '@temporalio/workflow';
import type { Call, Finished, ToolOutcome, ToolRequest, ToolResult } from '../../protocol/internal/activities';
import type { Definition, PinnedTool } from '../../protocol/internal/definition';
import { jsonBytes, MAX_MESSAGE_BYTES } from '../../protocol/limits';
import { MAX_INLINE_BYTES } from '../../protocol/pages';
import { errorResult } from '../../protocol/results';
import { runActivity, runLocalTool } from '../runtime/activities';
import type { Conversation } from '../state/conversation';
import type { ReadOnly } from '../state/read-only';
import { parentIdOf, type Step } from '../step/step';
import type { BudgetShares } from './budget-shares';
import type { Semaphore } from './semaphore';

const MISSING_TOOL_RETRY_MS = 2000;

export interface Job {
  step: Step;
  tool: PinnedTool;
  /** The idempotency key. */
  key: string;
  call: Call;
  slots: Semaphore;
  shares: BudgetShares;
  /** Whether a stop now would leave the call's effect unknown. */
  running: boolean;
  /** A person has changed `call.input`. */
  edited?: true;
}

export function toolRequestOf({ step: { conversation, definition }, tool, key }: Job): ToolRequest {
  const { room } = conversation.resultAllowance;
  const { agent, context, oneTurn, delegation } = conversation.state.start;
  return {
    ...(definition.hooks?.includes('wrapCall') ? { agent: '', hookOwner: agent } : { agent }),
    context,
    tool,
    key,
    parentId: parentIdOf(conversation),
    unwatched: (oneTurn && !delegation && !conversation.state.watched) || undefined,
    room: room < MAX_MESSAGE_BYTES / 2 ? room : undefined,
    maxResultChars: definition.maxResultChars,
  };
}

export function attempt(job: Job, local: boolean): Promise<ToolOutcome> {
  job.running = !CancellationScope.current().consideredCancelled;
  return runTool(job.step.conversation, toolRequestOf(job), job.call, local);
}

/** Gives `wrapCall` the result of a call that has waited. */
export async function wrapResult(
  conversation: Conversation,
  { call, ...request }: ToolRequest,
  { result, value }: Finished,
): Promise<ToolResult> {
  const guarded = { ...request, agent: '', hookOwner: request.hookOwner ?? request.agent };
  const missing = new MissingTool(definitionOf(conversation), request.tool);
  for (;;) {
    const outcome = await runTool(conversation, guarded, { ...(call as Call), finished: { result, value } }, false);
    if (outcome.type === 'result') return outcome;
    if (missing.isForGood()) return errorResult('The call has ended, but no worker could check its result.');
    await missing.pause();
  }
}

/** During a deploy, another worker may have a tool that one lacks. */
export class MissingTool {
  private since?: number;

  constructor(
    private readonly definition: ReadOnly<Definition>,
    private readonly tool: PinnedTool,
  ) {}

  /** Whether the call has waited long enough, counting from when this was first asked. */
  isForGood(): boolean {
    this.since ??= Date.now();
    return Date.now() - this.since >= this.definition.limits.missingToolGraceMs;
  }

  pause(): Promise<void> {
    const ms = Math.min(MISSING_TOOL_RETRY_MS, this.definition.limits.missingToolGraceMs);
    return sleep(ms, { summary: `Waiting for a worker with ${this.tool.name}` });
  }
}

async function runTool(
  conversation: Conversation,
  request: ToolRequest,
  call: Call,
  local: boolean,
): Promise<ToolOutcome> {
  const { heartbeatTimeoutMs, limits } = definitionOf(conversation);
  const options = { summary: summaryOf(request.tool, call), heartbeatTimeout: heartbeatTimeoutMs };
  // Each call's input is part of one workflow task's commands, which must fit one gRPC message.
  const fits = jsonBytes(call) <= (MAX_INLINE_BYTES * 8) / Math.max(limits.maxParallelCalls, 16);
  const parcel = !fits
    ? await conversation.held.untilAfter(runActivity('claudeAgent.tool', request, options), request.key, call)
    : local
      ? await runLocalTool({ ...request, call })
      : await runActivity('claudeAgent.tool', { ...request, call }, options);
  return conversation.uploads.take(parcel);
}

/** A call that waits takes several activities. Their summaries must not suggest that it ran twice. */
function summaryOf({ name, gated, waits }: PinnedTool, call: Call): string {
  if (call.finished) return `Check the result of ${name}`;
  if (call.waiting) return name;
  if (call.approved && !waits) return `${name}, approved`;
  return gated || waits ? `Check the input of ${name}` : name;
}

/** No call is made before there is one. */
function definitionOf({ state }: Conversation): ReadOnly<Definition> {
  return state.pin.definition as ReadOnly<Definition>;
}

/** For an activity that Temporal gave up on. A stop, or a bug here, is thrown again. */
export function describeFailure(error: unknown): ToolResult {
  if (isCancellation(error) || !(error instanceof TemporalFailure)) throw error;
  return errorResult(`The call failed, and its outcome is unknown: ${error.cause?.message ?? error.message}`);
}
