// Answers to calls that wait: `approve`, `approveEdited`, `deny`, `resolve` and `reject`.
import { condition, log, workflowInfo } from '@temporalio/workflow';
import { toFailure } from '../../protocol/agent-error';
import { checkAnswerShape } from '../../protocol/input-checks';
import type { Answer } from '../../protocol/internal/waits';
import { jsonBytes, MAX_HISTORY_BYTES } from '../../protocol/limits';
import { canonicalJson, isRecord } from '../../protocol/messages';
import { cutText } from '../../protocol/pages';
import type { Decision, DecisionErrorCode, DecisionInput } from '../../protocol/public';
import type { Conversation } from '../state/conversation';
import { digestOfAnswer } from '../state/waits';

const MAX_FIELD_CHARS = 2000;
/** For one call. They pile up only while no worker runs. */
const MAX_UNCHECKED_ANSWERS = 20;
const SMALL_ANSWER_BYTES = 1024;
const EXPIRED = 'That approval has expired.';

type AnswerProblem = { code: DecisionErrorCode; message: string };
type ResultAnswer = Extract<Answer, { type: 'resolve' | 'reject' }>;

/** Keeps only the fields that count, so that a repeat looks the same whichever way it came. */
export function toAnswer(type: ResultAnswer['type'], payload: unknown): ResultAnswer {
  const {
    id,
    value = null,
    message,
  } = (isRecord(payload) ? payload : {}) as { id: string; value?: unknown; message: string };
  return type === 'resolve' ? { type, id, value } : { type, id, message };
}

/** For a signal, whose sender cannot be told of a refusal. */
export function storeAnswer(conversation: Conversation, answer: ResultAnswer): void {
  const refusal = checkResult(conversation, answer);
  if (refusal) log.warn('Ignored an answer to a waiting call', { code: refusal.code });
  else conversation.waits.addAnswer(answer);
}

/** For an update, which returns once the answer has been accepted. `check` passes the winning answer, or its repeat. */
export async function submitAnswer(
  { waits, state }: Conversation,
  answer: Answer,
  check: () => AnswerProblem | undefined,
): Promise<void> {
  const kept = waits.addAnswer(answer);
  await condition(() => !waits.isPending(kept));
  const message = waits.refusalOf(kept);
  if (message !== undefined) throw toFailure({ code: 'invalid_input', message }, state.pin.sealed);
  throwIfRefused(check());
}

/** A decision must not overtake an edit that came first and is being checked: it would run the unedited input. */
export function submitDecision(
  conversation: Conversation,
  given: DecisionInput,
  verdict: Decision['verdict'],
): Decision | Promise<Decision> {
  const { waits } = conversation;
  const earlier = waits.find(given.id)?.answers.at(-1);
  if (!earlier) return waits.decide(given, verdict);
  return condition(() => !waits.isPending(earlier)).then(() => {
    throwIfRefused(checkDecision(conversation, given, verdict));
    return waits.decide(given, verdict);
  });
}

/**
 * A step cannot roll over while it waits, and Temporal terminates a run whose history grows too large. For validators
 * only, which are not replayed.
 */
export function checkHistoryRoom(payload: unknown): AnswerProblem | undefined {
  if (workflowInfo().historySize < MAX_HISTORY_BYTES || jsonBytes(payload) <= SMALL_ANSWER_BYTES) return undefined;
  const message = 'The answers to this step have filled its history. Send at most 1 KB, or stop the turn.';
  return { code: 'too_large', message };
}

export function throwIfRefused(refusal: AnswerProblem | undefined): void {
  if (refusal) throw toFailure(refusal, false);
}

export function checkResult({ waits, turn }: Conversation, answer: ResultAnswer): AnswerProblem | undefined {
  const malformed = checkAnswerShape(answer);
  if (malformed) return malformed;
  const settled = waits.settlementOf(answer.id);
  if (settled?.digest === digestOfAnswer(answer)) return undefined;
  if (settled) return { code: 'already_decided', message: `That call waits no longer: it was ${settled.verdict}.` };
  const wait = waits.find(answer.id);
  if (!wait || !('waiting' in wait.request) || (turn?.stopped && !wait.request.waiting.background)) {
    const hint = wait && !turn?.stopped ? ' It waits for approve or deny.' : '';
    return { code: 'unknown_call', message: `No call with that id waits for a result here.${hint}` };
  }
  // These have no schema for a result, so Claude would take any value for the timer's or the workflow's own.
  const { kind } = wait.request.waiting;
  if (answer.type === 'resolve' && kind !== 'external')
    return { code: 'invalid_input', message: `That call waits for a ${kind}. It can be rejected, but not resolved.` };
  return checkRoom(wait.answers);
}

/** `edited` is set for `approveEdited`, the only update whose payload may have an `input`. */
export function checkDecision(
  { waits, turn }: Conversation,
  given: DecisionInput & { input?: unknown },
  verdict: Decision['verdict'],
  edited = false,
): AnswerProblem | undefined {
  const malformed = checkDecisionShape(given, edited);
  if (malformed) return malformed;
  const earlier = waits.decisionOn(given.id);
  if (earlier?.verdict === verdict && canonicalJson(earlier.input) === canonicalJson(given.input)) return undefined;
  if (earlier) {
    const how = earlier.verdict === verdict ? ', with another input' : '';
    const message = earlier.verdict === 'expired' ? EXPIRED : `That call was already ${earlier.verdict}${how}.`;
    return { code: 'already_decided', message };
  }
  const wait = waits.find(given.id);
  if (!wait || 'waiting' in wait.request || turn?.stopped)
    return { code: 'unknown_approval', message: 'No call with that id waits for approval here.' };
  // After an outage, the workflow can see a late decision before it sees that the approval's timer has fired.
  const { expiresAt } = wait.request.approval;
  if (expiresAt && Date.parse(expiresAt) <= Date.now()) return { code: 'already_decided', message: EXPIRED };
  return edited ? checkRoom(wait.answers) : undefined;
}

function checkDecisionShape(given: DecisionInput & { input?: unknown }, edited: boolean): AnswerProblem | undefined {
  const invalid = (message: string): AnswerProblem => ({ code: 'invalid_input', message });
  const isShortText = (field: unknown): boolean =>
    field === undefined || (typeof field === 'string' && field.length <= MAX_FIELD_CHARS);
  if (!isRecord(given) || typeof given.id !== 'string' || ![given.id, given.by, given.reason].every(isShortText))
    return invalid(`A decision is { "id", "by"?, "reason"? }, each a string of at most ${MAX_FIELD_CHARS} characters.`);
  // An option that we ignored would let a call run that the person did not mean to approve.
  const unknown = Object.keys(given).find((field) => !['id', 'by', 'reason', edited && 'input'].includes(field));
  if (unknown !== undefined) {
    const hint = unknown === 'input' ? ' To change the input, send the update approveEdited.' : '';
    return invalid(`A decision has no option ${JSON.stringify(cutText(unknown, 64))}, only "by" and "reason".${hint}`);
  }
  return edited ? checkAnswerShape({ type: 'edit', id: given.id, input: given.input }) : undefined;
}

function checkRoom(answers: readonly Answer[]): AnswerProblem | undefined {
  if (answers.length < MAX_UNCHECKED_ANSWERS) return undefined;
  return { code: 'too_large', message: `${MAX_UNCHECKED_ANSWERS} answers to that call are still to be checked.` };
}
