// Answers to calls that wait: `approve`, `approveEdited`, `deny`, `resolve` and `reject`.
import { checkAnswerShape } from '../../../protocol/input-checks';
import type { Answer } from '../../../protocol/internal/waits';
import { canonicalJson, isRecord } from '../../../protocol/messages';
import { cutText } from '../../../protocol/pages';
import type { Decision } from '../../../protocol/public';
import { addAnswer, digestOfAnswer, subjectOf, waitOf } from '../calls/waits';
import { answer, note } from '../state/jobs';
import type { Refusal, Wait } from '../state/parts';
import { parentOf, type State } from '../state/state';

export type AnswerType = Exclude<Answer['type'], 'finish'>;
type ResultAnswer = Extract<Answer, { type: 'resolve' | 'reject' }>;
type DecisionAnswer = Exclude<Answer, ResultAnswer | { type: 'finish' }>;

const MAX_FIELD_CHARS = 2000;
/** For one call. They pile up only while no worker runs. */
const MAX_UNCHECKED_ANSWERS = 20;
const EXPIRED = 'That approval has expired.';

/** Keeps only the fields that count, so that a repeat looks the same whichever way it came. */
function toAnswer(type: AnswerType, payload: unknown): ResultAnswer | DecisionAnswer {
  const {
    id,
    value = null,
    message,
    by,
    reason,
    input,
  } = (isRecord(payload) ? payload : {}) as Record<string, unknown>;
  if (type === 'resolve') return { type, id, value } as ResultAnswer;
  return (type === 'reject' ? { type, id, message } : { type, id, by, reason, input }) as ResultAnswer | DecisionAnswer;
}

function isDecision(given: Answer): given is DecisionAnswer {
  return given.type === 'approve' || given.type === 'deny' || given.type === 'edit';
}

export function checkAnswer(state: State, type: AnswerType, payload: unknown): Refusal | undefined {
  const given = toAnswer(type, payload);
  return isDecision(given)
    ? (checkDecisionShape(payload, given) ?? checkDecision(state, given))
    : checkResult(state, given);
}

/** For an answer that `checkAnswer` has passed. It is the first one, or else the winning one again. */
export function submitAnswer(state: State, type: AnswerType, payload: unknown, request?: string): void {
  const given = toAnswer(type, payload);
  const wait = answerable(state, given);
  if (wait && !verdictOn(state, given)) addAnswer(state, wait, given, request);
  else answerLate(state, given, request === undefined ? [] : [request]);
}

/** For a signal, whose sender cannot be told of a refusal. */
export function storeAnswer(state: State, type: ResultAnswer['type'], payload: unknown): void {
  const refusal = checkAnswer(state, type, payload);
  if (refusal) note(state, 'warn', 'Ignored an answer to a waiting call', { code: refusal.code });
  else submitAnswer(state, type, payload);
}

/** Tells the senders of an answer how it has fared, now that the wait is over. */
export function answerLate(state: State, given: Answer, requests: string[]): void {
  if (given.type === 'finish') return;
  const refusal = isDecision(given) ? checkDecision(state, given) : checkResult(state, given);
  answer(state, requests, refusal ? { refusal } : { result: isDecision(given) ? verdictOn(state, given) : undefined });
}

function verdictOn({ decisions, settled }: State, given: Answer): object | undefined {
  return (isDecision(given) ? decisions : settled).find(({ id }) => id === given.id);
}

/** The wait that takes this kind of answer now, if there is one. */
function answerable(state: State, given: Answer): Wait | undefined {
  const wait = parentOf(state) ? undefined : waitOf(state, given.id);
  const isStopped = wait && state.turn?.ending && !subjectOf(wait).background;
  return wait && !isStopped && 'waiting' in wait.request !== isDecision(given) ? wait : undefined;
}

function checkResult(state: State, given: ResultAnswer): Refusal | undefined {
  const malformed = checkAnswerShape(given);
  if (malformed) return malformed;
  const settled = state.settled.find(({ id }) => id === given.id);
  if (settled?.digest === digestOfAnswer(given)) return undefined;
  if (settled) return { code: 'already_decided', message: `That call waits no longer: it was ${settled.verdict}.` };
  const wait = answerable(state, given);
  if (!wait || !('waiting' in wait.request)) {
    const hint = answerable(state, { type: 'approve', id: given.id }) ? ' It waits for approve or deny.' : '';
    return { code: 'unknown_call', message: `No call with that id waits for a result here.${hint}` };
  }
  // These have no schema for a result, so Claude would take any value for the timer's or the workflow's own.
  const { kind } = wait.request.waiting;
  if (given.type === 'resolve' && kind !== 'external')
    return { code: 'invalid_input', message: `That call waits for a ${kind}. It can be rejected, but not resolved.` };
  return checkRoom(wait);
}

function checkDecision(state: State, given: DecisionAnswer): Refusal | undefined {
  const verdict = given.type === 'deny' ? 'denied' : 'approved';
  const input = given.type === 'edit' ? given.input : undefined;
  const earlier = verdictOn(state, given) as Decision | undefined;
  if (earlier?.verdict === verdict && canonicalJson(earlier.input) === canonicalJson(input)) return undefined;
  if (earlier) {
    const how = earlier.verdict === verdict ? ', with another input' : '';
    const message = earlier.verdict === 'expired' ? EXPIRED : `That call was already ${earlier.verdict}${how}.`;
    return { code: 'already_decided', message };
  }
  const wait = answerable(state, given);
  if (!wait) return { code: 'unknown_approval', message: 'No call with that id waits for approval here.' };
  // After an outage, a late decision can come before the engine has been woken for the expiry.
  const { expiresAt } = subjectOf(wait);
  if (expiresAt && Date.parse(expiresAt) <= state.now) return { code: 'already_decided', message: EXPIRED };
  return checkRoom(wait);
}

function checkDecisionShape(payload: unknown, given: DecisionAnswer): Refusal | undefined {
  const invalid = (message: string): Refusal => ({ code: 'invalid_input', message });
  const isShortText = (field: unknown): boolean =>
    field === undefined || (typeof field === 'string' && field.length <= MAX_FIELD_CHARS);
  if (!isRecord(payload) || typeof given.id !== 'string' || ![given.id, given.by, given.reason].every(isShortText))
    return invalid(`A decision is { "id", "by"?, "reason"? }, each a string of at most ${MAX_FIELD_CHARS} characters.`);
  // An option that we ignored would let a call run that the person did not mean to approve.
  const unknown = Object.keys(payload).find(
    (field) => !['id', 'by', 'reason', given.type === 'edit' && 'input'].includes(field),
  );
  if (unknown !== undefined) {
    const hint = unknown === 'input' ? ' To change the input, send the update approveEdited.' : '';
    return invalid(`A decision has no option ${JSON.stringify(cutText(unknown, 64))}, only "by" and "reason".${hint}`);
  }
  return given.type === 'edit' ? checkAnswerShape(given) : undefined;
}

function checkRoom({ answers }: Wait): Refusal | undefined {
  if (answers.length < MAX_UNCHECKED_ANSWERS) return undefined;
  return { code: 'too_large', message: `${MAX_UNCHECKED_ANSWERS} answers to that call are still to be checked.` };
}
