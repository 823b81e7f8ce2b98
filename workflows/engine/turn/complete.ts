// How the workflow ends.
import { jsonBytes } from '../../../protocol/limits';
import { cutText } from '../../../protocol/pages';
import { FIRST_TURN, type Problem } from '../../../protocol/public';
import { finishStoring } from '../archive/store';
import { withdrawCall } from '../calls/stopping';
import type { Completion } from '../state/effects';
import { answer, jobsOf } from '../state/jobs';
import { isCancelled } from '../state/life-cycle';
import type { State } from '../state/state';
import { outcomeOfMessage } from '../views/turn';
import { finishReports } from './reports';
import { endQueued } from './turns';

const NEVER_READ: Problem = { code: 'closed', message: 'The run ended before this message was read.' };
const NO_OUTCOME: Problem = { code: 'closed', message: 'The conversation ended before the call did.' };
const MAX_RESULT_BYTES = 1_000_000;
const CUT_TEXT_CHARS = 100_000;

/** Whether the workflow should complete instead of beginning another turn. */
export function isOver(state: State): boolean {
  const { start, lifeCycle, queue, calls, waits } = state;
  if (lifeCycle.phase === 'ending' || lifeCycle.phase === 'closed') return true;
  if (start.oneTurn) return state.lastTurnId !== undefined;
  // A call in the background that has had its answer still gets its turn.
  const isAnswered = waits.some(({ answers }) => answers.length > 0) || calls.length > waits.length;
  return lifeCycle.phase === 'closing' && queue.length === 0 && !isAnswered && !state.rewinding && !state.opening;
}

export function complete(state: State): void {
  const { lifeCycle } = state;
  const problem = lifeCycle.phase === 'ending' ? lifeCycle.problem : undefined;
  for (const call of state.calls.slice()) withdrawCall(state, call, NO_OUTCOME);
  endQueued(state, problem ?? NEVER_READ, () => true);
  finishReports(state);
  if (state.reports.length > 0 || !finishStoring(state)) return;

  const upgrades = jobsOf(state, 'repin').flatMap(({ purpose }) =>
    purpose.for === 'upgrade' ? [purpose.request] : [],
  );
  answer(state, upgrades, { refusal: { code: 'closed', message: 'The conversation has ended.' } });
  answer(state, state.rewinding?.requests ?? [], { result: undefined });
  state.effects.push({ type: 'complete', ...completionOf(state, problem) });
  state.lifeCycle = { phase: 'closed' };
}

/** A workflow's result or failure is one payload, so a long text is cut. */
function completionOf(state: State, problem: Problem | undefined): Completion {
  const { lifeCycle, start, usage, pin } = state;
  if (isCancelled(lifeCycle)) return { cancelled: true };
  const outcome = start.oneTurn ? outcomeOfMessage(state, FIRST_TURN) : undefined;
  if (outcome?.type === 'failure')
    return { failure: { ...outcome.failure, text: cutText(outcome.failure.text, CUT_TEXT_CHARS) }, sealed: pin.sealed };
  if (outcome?.type !== 'result')
    return problem ? { failure: { ...problem, text: '', usage, steps: 0 }, sealed: pin.sealed } : { value: { usage } };
  const { result } = outcome;
  if (jsonBytes(result) <= MAX_RESULT_BYTES) return { value: result };
  return {
    value: {
      ...result,
      text: cutText(result.text, CUT_TEXT_CHARS),
      output: undefined,
      citations: undefined,
      truncated: true,
    },
  };
}
