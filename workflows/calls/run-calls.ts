// Runs the calls of one reply. Whatever happens to a call, it gets a result.
//
// Calls run side by side, so the number of awaits between an event and its command decides the commands' order. Adding
// or removing one here or in `step/` can break replay. See CONTRIBUTING.md.
import { isCancellation } from '@temporalio/workflow';
import type { Finished, ToolResult, WaitOutcome } from '../../protocol/internal/activities';
import { jsonBytes } from '../../protocol/limits';
import { describeContent, type CallBlock } from '../../protocol/messages';
import { STOPPED_BEFORE_CALL, STOPPED_DURING_CALL } from '../../protocol/notices';
import { cutText } from '../../protocol/pages';
import { errorResult, NO_ROOM } from '../../protocol/results';
import type { CallResult } from '../state/transcript';
import type { Step } from '../step/step';
import { awaitDecision, describeDenial, withEditNotice } from './approvals';
import { BudgetShares } from './budget-shares';
import { handOff } from './hand-off';
import { awaitResult, runsInBackground, startInBackground } from './outside-work';
import { Semaphore } from './semaphore';
import { runSubAgent } from './sub-agents';
import { attempt, describeFailure, MissingTool, toolRequestOf, wrapResult, type Job } from './tool-activity';

const PREVIEW_CHARS = 500;
const AFTER_DECLINE = errorResult('The call did not run, because an earlier one was declined.');

/** `mark` is unique to the reply, and so makes each call's key unique too. */
export async function runCalls(step: Step, calls: CallBlock[], mark: string): Promise<CallResult[]> {
  const { conversation, definition, turn, number } = step;
  const slots = new Semaphore(definition.limits.maxParallelCalls);
  const shared = { step, slots, shares: new BudgetShares(step, calls) };
  for (const { id, name, input } of calls)
    conversation.journal.log(turn.id, { type: 'call', step: number, id, tool: name, input });
  const keyAt = (index: number): string => `${mark}-${index}`;
  conversation.turnLog.noteStep(turn.id, number, {
    calls: calls.map(({ id }, index) => ({ id, idempotencyKey: keyAt(index) })),
  });
  const run = (call: CallBlock, index: number): Promise<CallResult> => runCall(shared, call, keyAt(index));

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
  const job: Job | undefined = tool && { ...shared, tool, key, call: { id, input }, running: false };
  const own = job
    ? await resultWhateverHappens(job)
    : errorResult(
        `There is no tool named "${name}". The tools are: ${definition.tools.map((each) => each.name).join(', ') || 'none'}.`,
      );

  const result = job?.edited ? withEditNotice(own, job.call.input) : own;
  if (result.declined !== undefined) turn.decline(result.declined);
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
  const block = { type: 'tool_result' as const, tool_use_id: id, content, is_error: isError, toolset_name };
  conversation.addEarlyResult(block);
  return { block, mark };
}

async function resultWhateverHappens(job: Job): Promise<ToolResult> {
  if (job.step.turn.declined) return AFTER_DECLINE;
  try {
    return (await driveToResult(job)) as ToolResult;
  } catch (error) {
    if (isCancellation(error)) {
      return errorResult(job.running ? STOPPED_DURING_CALL : STOPPED_BEFORE_CALL);
    }
    return describeFailure(error);
  }
}

/**
 * The tool's activity says what the call needs, such as an approval, and is run again once it has it.
 * Since the worker decides that, a newly deployed rule also covers old conversations. Only a call that is waiting
 * already can end with no result, which means that its work has started.
 */
async function driveToResult(job: Job): Promise<ToolResult | undefined> {
  const { step, tool, key } = job;
  let local = tool.local === true;
  const missing = new MissingTool(step.definition, tool);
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
        if (decision.input === undefined) job.call = { ...job.call, approved: { input: outcome.validated } };
        else Object.assign(job, { edited: true, call: { id: job.call.id, input: decision.input, approved: {} } });
        break;
      }
      case 'delegate': {
        const delegated = job.slots.use(() => runSubAgent(job, outcome));
        return outcome.wrapped ? wrap(job, { result: await delegated }) : delegated;
      }
      case 'wait':
        return wait(job, outcome);
      case 'started':
        return undefined;
      case 'hand_off':
        return handOff(step, outcome.agent);
      case 'missing':
        if (missing.isForGood()) return errorResult(`The tool "${tool.name}" has been removed. Go on without it.`);
        await missing.pause();
    }
  }
}

async function wait(job: Job, outcome: WaitOutcome): Promise<ToolResult> {
  const start = (): Promise<ToolResult | undefined> => {
    job.call = { ...job.call, waiting: true };
    return driveToResult(job);
  };
  if (runsInBackground(job.step, outcome)) return startInBackground(job, outcome, start);
  const finished = await awaitResult(job, outcome, start);
  return outcome.wrapped && finished.result.declined === undefined ? wrap(job, finished) : finished.result;
}

function wrap(job: Job, finished: Finished): Promise<ToolResult> {
  job.running = true;
  const request = { ...toolRequestOf(job), call: job.call };
  return job.slots.use(() => wrapResult(job.step.conversation, request, finished));
}
