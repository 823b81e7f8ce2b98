// A call that waits for an outside result, a timer or a child workflow.
import { CancellationScope, condition, isCancellation } from '@temporalio/workflow';
import type { Finished, ToolResult, WaitOutcome } from '../../protocol/internal/activities';
import type { Signals } from '../../protocol/internal/signals';
import type { ResultRequest, Settlement } from '../../protocol/internal/waits';
import { formatBytes, MAX_WAITING_BYTES, MAX_WAITS } from '../../protocol/limits';
import type { Waiting } from '../../protocol/public';
import { errorResult } from '../../protocol/results';
import { signalIfOpen } from '../runtime/signals';
import { parentIdOf, type Step } from '../step/step';
import { describeExpiry, followInBackground, begunNotice } from './background';
import { runChildWorkflow } from './child-workflow';
import { describeFailure, toolRequestOf, type Job } from './tool-activity';
import { askParent, untilVerdict } from './waits';

const TOO_MANY = errorResult(
  `The call did not run: at most ${MAX_WAITS} calls can wait at once, with ${formatBytes(MAX_WAITING_BYTES)} of input in all.`,
);

/** Runs the tool's `run`, and returns a result only if that failed. */
type Start = () => Promise<ToolResult | undefined>;

/** A one-turn run has no later turn, so there every call waits in the foreground. */
export function runsInBackground({ conversation }: Step, { background }: WaitOutcome): boolean {
  return background === true && !conversation.state.start.oneTurn;
}

export async function startInBackground(job: Job, outcome: WaitOutcome, start: Start): Promise<ToolResult> {
  const { conversation, turn, number } = job.step;
  const { waits, journal, state } = conversation;
  const request = requestOf(job, outcome, true);
  if (!waits.hasRoomFor(request.waiting)) return TOO_MANY;
  if ((state.unpromptedTurns ?? 0) >= (outcome.maxInARow ?? Infinity))
    return errorResult(
      `You have been woken ${state.unpromptedTurns} times since the user last wrote, which is the limit.`,
    );

  // Readers can wait for the outcome's turn from now on, and no message can take its id.
  journal.open(job.key);
  journal.log(turn.id, { type: 'waiting', step: number, ...request.waiting });
  const wait = waits.begin(request, outcome.wrapped && { ...toolRequestOf(job), call: job.call, room: undefined });
  followInBackground(conversation, wait);
  const withdraw = (): boolean => {
    const isUnanswered = !wait.verdict && wait.answers.length === 0;
    if (isUnanswered) waits.settle({ id: job.key, verdict: 'withdrawn' });
    return isUnanswered;
  };
  try {
    const failure = outcome.starts && (await start());
    // An answer that came before the failure stands, if it fits.
    if (failure) await condition(() => wait.answers.length === 0);
    if (failure && withdraw()) return failure;
  } catch (error) {
    if (withdraw()) throw error;
  }
  return begunNotice(request.waiting);
}

export async function awaitResult(job: Job, outcome: WaitOutcome, start: Start): Promise<Finished> {
  const { step, key } = job;
  const request = requestOf(job, outcome);
  const parentId = parentIdOf(step.conversation);
  // The work's own end is one more answer, so that whichever answer came first wins.
  const finish = (finished: Finished): void => {
    const answer: Signals['finish'] = { type: 'finish', id: key, ...finished };
    if (parentId) void signalIfOpen(parentId, 'finish', answer);
    else step.conversation.waits.addAnswer(answer);
  };
  const child = new CancellationScope();
  const work = async (): Promise<void> => {
    const failure = outcome.starts && (await start().catch(describeFailure));
    if (failure) return finish({ result: failure });
    job.running = outcome.kind !== 'timer';
    if (outcome.workflow) finish(await child.run(() => runChildWorkflow(job, outcome)));
  };
  let working: Promise<void> | undefined;
  try {
    const settlement = await obtainResult(step, request, () => (working = work().catch(ignoreCancellation)));
    return 'result' in settlement ? settlement : { result: describeExpiry(request.waiting) };
  } finally {
    child.cancel();
    // An answer can come while `run` is still busy. It is left to finish.
    await working;
  }
}

/**
 * For this agent's own call, or a sub-agent's. The work must not start before `onListed`, which is called once the
 * conversation at the top takes answers to the call. That way no answer can come too early.
 */
export async function obtainResult(step: Step, request: ResultRequest, onListed: () => unknown): Promise<Settlement> {
  const { conversation, turn, number } = step;
  const { waits, journal } = conversation;
  const { id, tool } = request.waiting;
  const parentId = parentIdOf(conversation);
  if (parentId)
    return askParent(conversation, { parentId, request, onListed, take: (verdict) => verdict as Settlement });
  if (!waits.hasRoomFor(request.waiting)) return { id, verdict: 'rejected', result: TOO_MANY };
  journal.log(turn.id, { type: 'waiting', step: number, ...request.waiting });
  const wait = waits.begin(request);
  onListed();
  try {
    const settlement = (await untilVerdict(conversation, wait)) as Settlement;
    const { verdict } = settlement;
    if (verdict !== 'withdrawn') journal.log(turn.id, { type: 'settled', step: number, id, tool, verdict });
    return settlement;
  } finally {
    waits.end(wait);
  }
}

function requestOf({ step, key, tool, call }: Job, outcome: WaitOutcome, background?: true): ResultRequest {
  const { kind, input, timeoutMs, maxChars } = outcome;
  const waiting: Waiting = {
    id: key,
    kind,
    tool: tool.name,
    input,
    agent: step.conversation.state.start.agent,
    callId: call.id,
    since: new Date().toISOString(),
    expiresAt: timeoutMs === undefined ? undefined : new Date(Date.now() + timeoutMs).toISOString(),
    background,
  };
  return { waiting, maxChars, approval: true };
}

function ignoreCancellation(error: unknown): void {
  if (!isCancellation(error)) throw error;
}
