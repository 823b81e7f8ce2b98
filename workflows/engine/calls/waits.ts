// One record for every call that waits, with one queue of answers and one expiry. Only the top-level workflow takes
// answers, since that is the one that people and webhooks know. A sub-agent passes its waits up, and gets verdicts back.
import { digestOf } from '../../../protocol/digest';
import type { Finished } from '../../../protocol/internal/activities';
import { idOf, type Answer, type Settlement, type Verdict, type WaitRequest } from '../../../protocol/internal/waits';
import { formatBytes, jsonBytes, MAX_WAITING_BYTES, MAX_WAITS } from '../../../protocol/limits';
import { canonicalJson } from '../../../protocol/messages';
import { pack } from '../../../protocol/pages';
import type { Approval, Decision, DecisionInput, Waiting } from '../../../protocol/public';
import { errorResult } from '../../../protocol/results';
import { answerLate } from '../inbox/answers';
import { answer, cancel, jobsOf, note, signal, startActivity, waitsUntil } from '../state/jobs';
import { record } from '../state/log';
import type { Call, Job, JobEnd, Wait } from '../state/parts';
import { definitionOf, isoTime, parentOf, remove, type State } from '../state/state';
import { storeValue } from '../state/texts';
import { hasHook } from '../turn/step';
import { onListed, onVerdict } from './verdicts';

const KEPT_VERDICTS = 1000;
/** Of the edited inputs in the kept decisions, which the `state` query and every rollover carry. */
const KEPT_EDIT_BYTES = 512 * 1024;
const TOO_MANY = errorResult(
  `The call did not run: at most ${MAX_WAITS} calls can wait at once, with ${formatBytes(MAX_WAITING_BYTES)} of input in all.`,
);

export function subjectOf({ request }: Wait): Approval | Waiting {
  return 'waiting' in request ? request.waiting : request.approval;
}

export function waitOf({ waits }: State, id: string): Wait | undefined {
  return waits.find(({ request }) => idOf(request) === id);
}

export function digestOfAnswer(given: Answer): string {
  return digestOf(canonicalJson(given));
}

/** For this agent's own call, or for one that the sub-agent `from` has passed up. */
export function beginWait(
  state: State,
  { turn, step }: Pick<Call, 'turn' | 'step'>,
  given: WaitRequest,
  from?: string,
): void {
  const wait: Wait = { request: withCaller(state, given), turn, step, from, answers: [] };
  const parentId = parentOf(state);
  if (!parentId && !hasRoomFor(state, wait))
    return onVerdict(state, wait, { id: idOf(given), verdict: 'rejected', result: TOO_MANY }, { isOwnEnd: true });
  state.waits.push(wait);
  if (parentId) {
    const { parcel, pages } = pack(wait.request, `wait-${idOf(given)}-${state.counter}`);
    for (const payload of pages) signal(state, parentId, { name: 'page', payload });
    return signal(state, parentId, { name: 'escalate', payload: { childId: state.run.workflowId, request: parcel } });
  }
  const { input, ...subject } = subjectOf(wait);
  const place = { turn, step, value: storeValue(state, input ?? null) };
  record(
    state,
    'kind' in subject ? { type: 'waiting', ...subject, ...place } : { type: 'approval', ...subject, ...place },
  );
  // The work starts only now, so no answer can come too early.
  if ('waiting' in given) onListed(state, wait);
}

/** The first agent on the way up that has `onApprovalRequest` is the one that announces an approval. */
function withCaller(state: State, request: WaitRequest): WaitRequest {
  if ('waiting' in request) return request;
  const { agent } = state.start;
  const hookOwner = request.hookOwner ?? (hasHook(state, 'onApprovalRequest') ? agent : undefined);
  return { approval: request.approval, agents: [...request.agents, agent], hookOwner };
}

/** The approvals that hold up a step are bounded by that step's reply. */
function hasRoomFor({ waits }: State, wait: Wait): boolean {
  const isLimited = (each: Wait): boolean => 'waiting' in each.request || subjectOf(each).background === true;
  const subjects = [...waits, wait].filter(isLimited).map(subjectOf);
  return !isLimited(wait) || (subjects.length <= MAX_WAITS && inputBytes(subjects) <= MAX_WAITING_BYTES);
}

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
  if (request !== undefined) kept.requests.push(request);
  // A value is checked by an activity, which `advanceWaits` starts. Nothing may overtake it.
  if (wait.answers.length === 1) acceptIfPlain(state, wait, given);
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

export function advanceWaits(state: State): void {
  if (parentOf(state)) return;
  for (const wait of [...state.waits]) {
    const { id, tool, expiresAt, background } = subjectOf(wait);
    if (state.turn?.ending && !background) continue;
    const isApproval = !('waiting' in wait.request);
    const [first] = wait.answers;
    const summary = `${isApproval ? 'Approval of' : 'Waiting for'} ${tool}`;
    // An answer that was stored while no worker ran goes before the expiry that passed meanwhile.
    if (first) {
      if (!acceptIfPlain(state, wait, first.answer)) checkAnswer(state, wait, first.answer);
    } else if (expiresAt === undefined || waitsUntil(state, Date.parse(expiresAt), summary)) announce(state, wait);
    else if (isApproval) decide(state, wait, { id }, 'expired');
    else settle(state, wait, { id, verdict: 'expired' });
  }
}

function announce(state: State, wait: Wait): void {
  const { request, isAnnounced } = wait;
  if ('waiting' in request || isAnnounced) return;
  const { approval, agents, hookOwner } = request;
  if (jobsOf(state, 'announce').some(({ waitId }) => waitId === approval.id)) return;
  const key = `approval-${approval.id}`;
  startActivity(
    state,
    { type: 'announce', waitId: approval.id, held: { key, value: approval } },
    {
      name: 'claudeAgent.notify',
      input: { key, agents, hookOwner, context: state.start.context },
      summary: `Ask for approval of ${approval.tool}`,
      heartbeatTimeoutMs: definitionOf(state).heartbeatTimeoutMs,
    },
  );
}

export function onAnnounced(state: State, { waitId }: Job<'announce'>, end: JobEnd): void {
  Object.assign(waitOf(state, waitId) ?? {}, { isAnnounced: true });
  if ('failure' in end) note(state, 'error', 'onApprovalRequest failed for good', { approvalId: waitId });
}

function checkAnswer(state: State, wait: Wait, given: Answer): void {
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
  if ('waiting' in wait.request) wait.request.waiting.refused = checked.error;
  note(state, 'warn', 'Refused an answer to a waiting call', { id, tool: subjectOf(wait).tool });
  answer(state, requests, { refusal: { code: 'invalid_input', message: checked.error, sealed: state.pin.sealed } });
}

function decide(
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

function settle(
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
  forget(state, wait);
}

function forget(state: State, wait: Wait): void {
  remove(state.waits, wait);
  for (const job of jobsOf(state, 'announce', 'checkAnswer')) if (job.waitId === idOf(wait.request)) cancel(state, job);
  for (const { answer: given, requests } of wait.answers) answerLate(state, given, requests);
}

function inputBytes(calls: readonly { input?: unknown }[]): number {
  return calls.reduce((sum, { input }) => sum + jsonBytes(input), 0);
}

function keep<T>(latest: T[], item: T): void {
  if (latest.push(item) > KEPT_VERDICTS) latest.shift();
}
