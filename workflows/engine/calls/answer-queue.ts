// A wait takes its answers in order, and the first that fits wins.
import type { Finished } from '../../../protocol/internal/activities';
import type { Answer } from '../../../protocol/internal/waits';
import { errorResult } from '../../../protocol/results';
import type { JobEnd, Refusal } from '../state/effects';
import { answer, cancel, jobsOf, note, signal, startActivity } from '../state/jobs';
import type { Call, Job, Wait } from '../state/parts';
import { parentOf, remove, type State } from '../state/state';
import { digestOfAnswer } from './answer-rules';
import { decide, settle } from './end-wait';
import { subjectOf, waitOf } from './find';

/** The work's own end is one more answer, so that whichever answer came first wins. */
export function finishWork(state: State, { key }: Call, finished: Finished): void {
  const given = { type: 'finish', id: key, ...finished } as const;
  const [parentId, wait] = [parentOf(state), waitOf(state, key)];
  if (parentId) signal(state, parentId, { name: 'finish', payload: given });
  else if (wait) addAnswer(state, wait, given);
}

/** `request` is the update that waits to hear what came of it. */
export function addAnswer(state: State, wait: Wait, given: Answer, request?: string): void {
  const digest = digestOfAnswer(given);
  let kept = wait.answers.find((each) => digestOfAnswer(each.answer) === digest);
  if (!kept) wait.answers.push((kept = { answer: given, requests: [] }));
  if (request === undefined) kept.isStored = true;
  else kept.requests.push(request);
  // A value is checked by an activity, which `advanceWaits` starts. Nothing may overtake it.
  if (wait.answers.length === 1) acceptIfPlain(state, wait, given);
}

export function considerAnswer(state: State, wait: Wait, given: Answer): void {
  if (!acceptIfPlain(state, wait, given)) startCheck(state, wait, given);
}

function acceptIfPlain(state: State, wait: Wait, given: Answer): boolean {
  const { id } = given;
  if (given.type === 'resolve' || given.type === 'edit') return false;
  if (given.type === 'reject')
    settle(
      state,
      wait,
      { id, verdict: 'rejected', result: errorResult(`The call was rejected: ${given.message}`) },
      given,
    );
  else if (given.type === 'finish') {
    const { result, value } = given;
    settle(state, wait, { id, verdict: result.isError ? 'rejected' : 'resolved', result, value }, given);
  } else decide(state, wait, given, given.type === 'approve' ? 'approved' : 'denied');
  return true;
}

function startCheck(state: State, wait: Wait, given: Answer): void {
  const { id, agent, tool } = subjectOf(wait);
  if (jobsOf(state, 'checkAnswer').some(({ waitId }) => waitId === id)) return;
  const maxChars = 'maxChars' in wait.request ? wait.request.maxChars : undefined;
  const value =
    given.type === 'edit'
      ? ({ as: 'input', value: given.input } as const)
      : ({ as: 'result', value: (given as { value?: unknown }).value, maxChars } as const);
  startActivity(
    state,
    { type: 'checkAnswer', waitId: id },
    {
      name: 'claudeAgent.checkAnswer',
      input: { agent, tool, context: state.start.context, ...value },
      summary: `Check the ${given.type === 'edit' ? 'edited input' : 'result'} of ${tool}`,
    },
  );
}

export function onCheckedAnswer(state: State, { waitId: id }: Job<'checkAnswer'>, end: JobEnd): void {
  const wait = waitOf(state, id) as Wait;
  const { answer: given, requests } = wait.answers[0] as Wait['answers'][number];
  const checked =
    'value' in end
      ? (end.value as Finished | { error: string })
      : { error: `It could not be checked: ${end.failure.disclosed}` };
  if (!('error' in checked)) {
    if (given.type === 'edit') return decide(state, wait, given, 'approved', given.input);
    return settle(state, wait, { id, verdict: 'resolved', result: checked.result, value: checked.value }, given);
  }
  // The call goes on waiting.
  wait.answers.shift();
  if ('waiting' in wait.request)
    wait.request = { ...wait.request, waiting: { ...wait.request.waiting, refused: checked.error } };
  note(state, 'warn', 'Refused an answer to a waiting call', { id, tool: subjectOf(wait).tool });
  answer(state, requests, { refusal: { code: 'invalid_input', message: checked.error, sealed: state.pin.sealed } });
}

/** An answer goes with the last update that brought it. */
export function withdrawAnswers(state: State, isWithdrawn: (request: string) => boolean, refusal: Refusal): void {
  for (const wait of state.waits) {
    for (const kept of wait.answers.filter(({ requests }) => requests.some(isWithdrawn))) {
      answer(state, kept.requests.filter(isWithdrawn), { refusal });
      kept.requests = kept.requests.filter((request) => !isWithdrawn(request));
      if (kept.requests.length > 0 || kept.isStored) continue;
      const check = jobsOf(state, 'checkAnswer').find(({ waitId }) => waitId === kept.answer.id);
      if (check && kept === wait.answers[0]) cancel(state, check);
      remove(wait.answers, kept);
    }
  }
}
