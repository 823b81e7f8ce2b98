// How a wait ends: with a person's decision, a result, an expiry, or no verdict at all.
import { idOf, type Answer, type Settlement, type Verdict } from '../../../protocol/internal/waits';
import { jsonBytes } from '../../../protocol/limits';
import type { Decision, DecisionInput } from '../../../protocol/public';
import { cancel, jobsOf } from '../state/jobs';
import { record } from '../state/log';
import type { Wait } from '../state/parts';
import { isoTime, remove, type State } from '../state/state';
import { storeValue } from '../state/texts';
import { answerLate, digestOfAnswer } from './answer-rules';
import { subjectOf } from './find';
import { onVerdict } from './verdicts';

const KEPT_VERDICTS = 1000;
/** Of the edited inputs in the kept decisions, which the `state` query and every rollover carry. */
const KEPT_EDIT_BYTES = 512 * 1024;

export function decide(
  state: State,
  wait: Wait,
  { id, by, reason }: DecisionInput,
  verdict: Decision['verdict'],
  input?: unknown,
): void {
  const { decisions } = state;
  const decided = { id, tool: subjectOf(wait).tool, verdict, by, reason, at: isoTime(state) };
  keep(decisions, { ...decided, input });
  for (let bytes = input === undefined ? 0 : inputBytes(decisions); bytes > KEPT_EDIT_BYTES;)
    bytes -= inputBytes(decisions.splice(0, 1));
  const value = input === undefined ? undefined : storeValue(state, input);
  record(state, { type: 'decision', turn: wait.turn, step: wait.step, ...decided, value });
  endWait(state, wait, { ...decided, input });
}

export function settle(
  state: State,
  wait: Wait,
  settlement: Exclude<Settlement, { verdict: 'withdrawn' }>,
  given?: Answer,
): void {
  const { id, verdict } = settlement;
  const isOwnEnd = given?.type === 'finish';
  keep(state.settled, { id, verdict, digest: given && !isOwnEnd ? digestOfAnswer(given) : undefined });
  record(state, { type: 'settled', turn: wait.turn, step: wait.step, id, tool: subjectOf(wait).tool, verdict });
  endWait(state, wait, settlement, isOwnEnd);
}

export function endWait(state: State, wait: Wait, verdict: Verdict, isOwnEnd = false): void {
  forget(state, wait);
  onVerdict(state, wait, verdict, { isOwnEnd });
}

/** Ends a wait with no verdict. */
export function dropWait(state: State, wait: Wait): void {
  if ('waiting' in wait.request) keep(state.settled, { id: idOf(wait.request), verdict: 'withdrawn' });
  const { id, background } = subjectOf(wait);
  if (background) record(state, { type: 'withdrawn', turn: wait.turn, step: wait.step, id });
  forget(state, wait);
}

function forget(state: State, wait: Wait): void {
  remove(state.waits, wait);
  for (const job of jobsOf(state, 'announce', 'checkAnswer')) if (job.waitId === idOf(wait.request)) cancel(state, job);
  for (const { answer: given, requests } of wait.answers) answerLate(state, given, requests);
}

export function inputBytes(calls: readonly { input?: unknown }[]): number {
  return calls.reduce((sum, { input }) => sum + jsonBytes(input), 0);
}

function keep<T>(latest: T[], item: T): void {
  if (latest.push(item) > KEPT_VERDICTS) latest.shift();
}
