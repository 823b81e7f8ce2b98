// Runs the calls of one reply. Whatever happens to a call, it gets a result.
import { CancellationScope, isCancellation, sleep, TemporalFailure } from '@temporalio/workflow';
import type { Call, ToolOutcome, ToolRequest, ToolResult } from '../../protocol/internal/activities';
import type { PinnedTool } from '../../protocol/internal/definition';
import { jsonBytes, MAX_MESSAGE_BYTES } from '../../protocol/limits';
import { describeContent, type CallBlock } from '../../protocol/messages';
import { cutText, MAX_INLINE_BYTES } from '../../protocol/pages';
import { errorResult, NO_ROOM } from '../../protocol/results';
import { runActivity, runLocalTool } from '../runtime/activities';
import type { CallResult } from '../state/transcript';
import { parentIdOf, type Step } from '../step/step';
import { awaitDecision, describeDenial } from './approvals';
import { BudgetShares } from './budget-shares';
import { Semaphore } from './semaphore';
import { runSubAgent } from './sub-agents';

const PREVIEW_CHARS = 500;
const MISSING_TOOL_RETRY_MS = 2000;

interface Job {
  step: Step;
  tool: PinnedTool;
  /** The idempotency key. */
  key: string;
  call: Call;
  slots: Semaphore;
  shares: BudgetShares;
  /** Whether a stop now would leave the call's effect unknown. */
  running: boolean;
}

/** `mark` is unique to the reply, and so makes each call's key unique too. */
export async function runCalls(step: Step, calls: CallBlock[], mark: string): Promise<CallResult[]> {
  const { conversation, definition, turn, number } = step;
  const slots = new Semaphore(definition.limits.maxParallelCalls);
  const shared = { step, slots, shares: new BudgetShares(step, calls) };
  for (const { id, name, input } of calls)
    conversation.journal.log(turn.id, { type: 'call', step: number, id, tool: name, input });
  const run = (call: CallBlock, index: number): Promise<CallResult> => runCall(shared, call, `${mark}-${index}`);

  if (!definition.inOrder) return Promise.all(calls.map(run));
  const results: CallResult[] = [];
  for (const [index, call] of calls.entries()) results.push(await run(call, index));
  return results;
}

async function runCall(
  shared: Pick<Job, 'step' | 'slots' | 'shares'>,
  { id, name, input, toolset_name }: CallBlock,
  key: string,
): Promise<CallResult> {
  const { step } = shared;
  const { conversation, definition, turn } = step;
  const tool = definition.tools.find((pinned) => pinned.name === name);
  const result = tool
    ? await resultWhateverHappens({ ...shared, tool, key, call: { id, input }, running: false })
    : errorResult(
        `There is no tool named "${name}". The tools are: ${definition.tools.map((each) => each.name).join(', ') || 'none'}.`,
      );

  const { content, isError, mark } = conversation.resultAllowance.admit(key, jsonBytes(result)) ? result : NO_ROOM;
  const text = cutText(describeContent(content), PREVIEW_CHARS);
  conversation.journal.log(turn.id, {
    type: 'result',
    step: step.number,
    id,
    tool: name,
    isError: isError === true,
    text,
  });
  return { block: { type: 'tool_result', tool_use_id: id, content, is_error: isError, toolset_name }, mark };
}

async function resultWhateverHappens(job: Job): Promise<ToolResult> {
  try {
    return await driveToResult(job);
  } catch (error) {
    if (isCancellation(error)) {
      return errorResult(
        job.running
          ? 'The user stopped this call while it ran. It may or may not have taken effect.'
          : 'The user stopped the turn before this call ran.',
      );
    }
    if (!(error instanceof TemporalFailure)) throw error;
    return errorResult(`The call failed, and its outcome is unknown: ${error.cause?.message ?? error.message}`);
  }
}

/**
 * The tool's activity says what the call needs, such as an approval, and is run again once it has it.
 * Since the worker decides that, a newly deployed rule also covers old conversations.
 */
async function driveToResult(job: Job): Promise<ToolResult> {
  const { step, tool, key } = job;
  let local = tool.local === true;
  let missingSince: number | undefined;
  for (;;) {
    const outcome = await job.slots.use(() => attempt(job, local));
    job.running = false;
    switch (outcome.type) {
      case 'result':
        return outcome;
      case 'not_local':
        local = false;
        break;
      case 'needs_approval': {
        const input = 'validated' in outcome ? outcome.validated : job.call.input;
        const decision = await awaitDecision(
          step,
          { id: key, tool: tool.name, callId: job.call.id, input },
          outcome.timeoutMs,
        );
        if (decision.verdict !== 'approved') return errorResult(describeDenial(decision));
        job.call = { ...job.call, approved: { input: outcome.validated } };
        break;
      }
      case 'delegate':
        return job.slots.use(() => runSubAgent(step, key, outcome, job.shares));
      case 'missing':
        missingSince ??= Date.now();
        if (Date.now() - missingSince >= step.definition.limits.missingToolGraceMs) {
          return errorResult(`The tool "${tool.name}" has been removed. Go on without it.`);
        }
        await sleep(Math.min(MISSING_TOOL_RETRY_MS, step.definition.limits.missingToolGraceMs), {
          summary: `Waiting for a worker with ${tool.name}`,
        });
    }
  }
}

/** A call that needs approval takes two activities. Their summaries must not suggest that it ran twice. */
function summaryOf({ tool, call }: Job): string {
  if (call.approved) return `${tool.name}, approved`;
  return tool.gated ? `Check the input of ${tool.name}` : tool.name;
}

async function attempt(job: Job, local: boolean): Promise<ToolOutcome> {
  const { step, tool, key, call } = job;
  const { conversation, definition } = step;
  const { room } = conversation.resultAllowance;
  const { agent, context } = conversation.state.start;
  const request: ToolRequest = {
    agent,
    context,
    tool,
    key,
    parentId: parentIdOf(conversation),
    room: room < MAX_MESSAGE_BYTES / 2 ? room : undefined,
  };
  const options = { summary: summaryOf(job), heartbeatTimeout: definition.heartbeatTimeoutMs };
  job.running = !CancellationScope.current().consideredCancelled;

  // Each call's input is part of one workflow task's commands, which must fit one gRPC message.
  const fits = jsonBytes(call) <= (MAX_INLINE_BYTES * 8) / Math.max(definition.limits.maxParallelCalls, 16);
  const parcel = !fits
    ? await conversation.holding(key, call, () => runActivity('claudeAgent.tool', request, options))
    : local
      ? await runLocalTool({ ...request, call })
      : await runActivity('claudeAgent.tool', { ...request, call }, options);
  return conversation.uploads.take(parcel);
}
