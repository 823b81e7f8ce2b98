// The calls of a reply. Whatever happens to a call, it gets a result.
import type { ToolResult } from '../../../protocol/internal/activities';
import { jsonBytes, MAX_MESSAGE_BYTES } from '../../../protocol/limits';
import { blocksOf, type CallBlock, type ResultContent } from '../../../protocol/messages';
import { STOPPED_BEFORE_CALL, STOPPED_DURING_CALL } from '../../../protocol/notices';
import type { Problem } from '../../../protocol/public';
import { errorResult, NO_ROOM } from '../../../protocol/results';
import { cancel, jobsOf, signal, waitsUntil } from '../state/jobs';
import { record, refuse } from '../state/log';
import type { Call, Job, Turn } from '../state/parts';
import { withCost } from '../state/spending';
import { definitionOf, remove, type State } from '../state/state';
import { storeBlock } from '../state/texts';
import { append } from '../state/transcript';
import { dropAbandonedUploads } from '../state/uploads';
import { enqueueOutcome } from './background';
import { startSubAgent, startWorkflow } from './children';
import { runTool } from './tool';
import { dropWait, waitOf } from './waits';

const AFTER_DECLINE = errorResult('The call did not run, because an earlier one was declined.');
export const WITHDRAWN: Problem = { code: 'stopped', message: 'The call was withdrawn, so it has no outcome.' };
/** Error notices are this small, and must always get through. */
const ALWAYS_ADMITTED_BYTES = 1024;

/** `mark` is unique to the reply, and so makes each call's key unique too. */
export function beginCalls(state: State, turn: Turn, blocks: CallBlock[], mark: string): void {
  const { agent, context } = state.start;
  turn.results = blocks.map(() => null);
  for (const [index, { id, name, input, toolset_name }] of blocks.entries()) {
    const tool = definitionOf(state).tools.find((pinned) => pinned.name === name);
    const place = { key: `${mark}-${index}`, turn: turn.number, step: turn.steps, index };
    const about = { name, toolset: toolset_name ?? undefined, tool, input: { id, input }, claim: { agent, context } };
    state.calls.push({ ...place, ...about, needs: 'tool', local: tool?.local });
  }
}

export function hasOpenCalls({ results }: Turn): boolean {
  return results?.includes(null) === true;
}

export function callOf({ calls }: State, key: string): Call | undefined {
  return calls.find((call) => call.key === key);
}

function jobOf({ jobs }: State, { key }: Call): Job | undefined {
  return jobs.find(
    (job) => ('key' in job ? job.key : job.type === 'repin' && 'key' in job.purpose && job.purpose.key) === key,
  );
}

/** Starts whatever each call needs next, as far as the agent's limits allow. */
export function advanceCalls(state: State): void {
  for (const call of [...state.calls]) {
    if (!call.inBackground && state.turn?.ending) continue;
    if (jobOf(state, call)) continue;
    if (call.finished && !call.needs) conclude(state, call);
    if (call.needs && state.calls.includes(call) && mayGoOn(state, call)) goOn(state, call);
  }
}

function mayGoOn(state: State, call: Call): boolean {
  const { inOrder, limits } = definitionOf(state);
  if (call.missing && waitsUntil(state, call.missing.until, `Waiting for a worker with ${call.name}`)) return false;
  if (call.inBackground || call.needs === 'workflow') return true;
  if (inOrder && state.turn?.results?.indexOf(null) !== call.index) return false;
  return (
    jobsOf(state, 'tool', 'subAgent').filter(({ key }) => !callOf(state, key)?.inBackground).length <
    limits.maxParallelCalls
  );
}

function goOn(state: State, call: Call): void {
  const { tool, name, needs, turn, step } = call;
  if (!tool) {
    const names = definitionOf(state).tools.map((each) => each.name);
    return finishCall(
      state,
      call,
      errorResult(`There is no tool named "${name}". The tools are: ${names.join(', ') || 'none'}.`),
    );
  }
  if (!call.hasBegun && state.turn?.declined) return finishCall(state, call, AFTER_DECLINE);
  if (!call.hasBegun) record(state, { type: 'began', turn, step, id: call.input.id });
  Object.assign(call, { hasBegun: true, needs: undefined });
  if (needs === 'tool') runTool(state, call, tool);
  else if (needs === 'subAgent') startSubAgent(state, call);
  else startWorkflow(state, call);
}

/** The call's wait or its sub-agent has ended. `wrapCall` sees that result before Claude does. */
function conclude(state: State, call: Call): void {
  const { result } = call.finished as NonNullable<Call['finished']>;
  if (call.task?.wrapped && result.declined === undefined) call.needs = 'tool';
  else finishCall(state, call, result);
}

export function finishCall(state: State, call: Call, own: ToolResult): void {
  const result = call.edited ? withEditNotice(own, call.input.input) : own;
  remove(state.calls, call);
  if (call.inBackground) enqueueOutcome(state, call, result);
  else giveResult(state, call, result);
}

/** The call's step gets a notice for its result, and goes on without it. */
export function moveToBackground(state: State, call: Call): void {
  if (call.notice === undefined || call.inBackground) return;
  giveResult(state, call, { type: 'result', content: call.notice });
  call.inBackground = true;
}

function giveResult(state: State, call: Call, result: ToolResult): void {
  const turn = state.turn as Turn;
  const { id } = call.input;
  if (result.declined !== undefined) turn.declined ??= { code: 'declined', message: result.declined };
  const { content, isError, mark } = admitResult(turn, call.key, jsonBytes(result)) ? result : NO_ROOM;
  const block = storeBlock(state, {
    type: 'tool_result',
    tool_use_id: id,
    content,
    is_error: isError,
    toolset_name: call.toolset,
  });
  const about = { turn: call.turn, step: call.step, id, tool: call.name, isError: isError === true };
  record(state, { type: 'result', ...about, ...(call.usage && withCost(state, call.usage)), content: [block] });
  (turn.results as NonNullable<Turn['results']>)[call.index] = { block, id, mark };
}

/** How many more bytes of results the step can take, since they become one message. */
export function roomOf({ allowance }: Turn): number {
  return Object.values(allowance).reduce((left, bytes) => left - bytes, MAX_MESSAGE_BYTES);
}

/** Reserves room for a call's result, in place of any that an earlier attempt reserved. */
export function admitResult(turn: Turn, key: string, bytes: number): boolean {
  delete turn.allowance[key];
  if (bytes > Math.max(roomOf(turn), ALWAYS_ADMITTED_BYTES)) return false;
  turn.allowance[key] = bytes;
  return true;
}

/** Every call of the step has its result, and they enter the transcript together. */
export function collectResults(state: State, turn: Turn): void {
  const { mark } = state.transcript;
  const results = (turn.results ?? []).flatMap((result) => result ?? []);
  append(state, { role: 'user', content: results.map(({ block }) => block), fresh: true });
  const cached = results.flatMap((result) => (result.mark === undefined ? [] : [[result.id, result.mark] as const]));
  if (mark?.length === state.transcript.slots.length - 1 && cached.length > 0)
    mark.results = Object.fromEntries(cached);
  Object.assign(turn, { results: undefined, allowance: {}, ending: turn.ending ?? turn.declined });
  dropAbandonedUploads(state);
}

/** Ends what a stopped turn began. A call in the background that has had its answer keeps its outcome. */
export function stopCalls(state: State, turn: Turn): void {
  for (const call of state.calls.filter((each) => each.turn === turn.number)) {
    const wait = waitOf(state, call.key);
    const job = jobOf(state, call);
    const isAnswered = wait ? wait.answers.length > 0 : call.notice !== undefined;
    if (call.notice !== undefined && isAnswered) moveToBackground(state, call);
    else if (call.inBackground) {
      (turn.withdrawn ??= []).push(`${call.name} (${call.input.id})`);
      withdrawCall(state, call, WITHDRAWN);
    } else if (job?.type === 'subAgent') stopSubAgent(state, job);
    else {
      abandon(state, call);
      if (call.notice !== undefined) refuse(state, call.key, WITHDRAWN);
      const known = call.task?.wrapped ? undefined : call.finished?.result;
      finishCall(state, call, known ?? errorResult(call.mayHaveActed ? STOPPED_DURING_CALL : STOPPED_BEFORE_CALL));
    }
  }
}

/** A stop reaches a sub-agent as a signal, because a cancelled child could not report its usage. */
function stopSubAgent(state: State, job: Job<'subAgent'>): void {
  if (job.stoppedUntil !== undefined) return;
  job.stoppedUntil = state.now;
  signal(state, job.childId, { name: 'stop', payload: undefined });
  for (const wait of state.waits.filter(({ from }) => from === job.childId)) dropWait(state, wait);
}

/** For a call in the background. Whatever has come for it, it will have no outcome. */
export function withdrawCall(state: State, call: Call, problem: Problem): void {
  abandon(state, call);
  refuse(state, call.key, problem);
  if (call.inBackground) remove(state.calls, call);
  else finishCall(state, call, errorResult(problem.message));
}

function abandon(state: State, call: Call): void {
  const [job, wait] = [jobOf(state, call), waitOf(state, call.key)];
  if (job) cancel(state, job);
  if (wait) dropWait(state, wait);
}

/** Claude would otherwise tell the user that it did what it asked for. */
function withEditNotice({ content, isError, declined }: ToolResult, input: unknown): ToolResult {
  const notice = `[A person changed this call's input before approving it, to: ${JSON.stringify(input)}]`;
  const edited = typeof content === 'string' ? `${notice}\n\n${content}` : [...blocksOf(notice), ...blocksOf(content)];
  return { type: 'result', content: edited as ResultContent, isError, declined };
}
