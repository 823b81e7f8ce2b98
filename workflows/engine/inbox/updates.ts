// The updates. Each ends with one `answer` effect, at once or when its work is done.
import { checkUpgrade } from '../../../protocol/input-checks';
import { ADVANCE_UPDATE } from '../../../protocol/internal/waits';
import { MAX_ID_LENGTH } from '../../../protocol/limits';
import { UPDATES } from '../../../protocol/public';
import { withdrawAnswers } from '../calls/answer-queue';
import { subjectOf } from '../calls/find';
import type { Event, Refusal } from '../state/effects';
import { answer } from '../state/jobs';
import type { State } from '../state/state';
import { checkAnswer, submitAnswer, type AnswerType } from './answers';
import { checkRewind, rewind } from './rewind';
import { upgrade, withdrawUpgrades } from './upgrade';

type Update = Omit<Extract<Event, { type: 'update' }>, 'type'>;

interface Handler {
  description: string;
  check(state: State, payload: never): Refusal | undefined;
  run(state: State, payload: never, request: string): void;
}

const GIVEN_UP: Refusal = { code: 'timeout', message: 'Its sender has withdrawn it.' };
const LONGEST_ADVANCE_MS = 100 * 366 * 24 * 3600_000;

function answering(type: AnswerType, description: string): Handler {
  return {
    description,
    check: (state, payload) => checkAnswer(state, type, payload),
    run: (state, payload, request) => submitAnswer(state, type, payload, request),
  };
}

export const UPDATE_HANDLERS: Record<string, Handler> = {
  [UPDATES.approve]: answering(
    'approve',
    'Mark a waiting call as approved: { "id": "...", "by"?: "...", "reason"?: "..." }',
  ),
  [UPDATES.deny]: answering('deny', 'Mark a waiting call as denied: { "id": "...", "by"?: "...", "reason"?: "..." }'),
  [UPDATES.approveEdited]: answering(
    'edit',
    'Approve a waiting call with another input: { "id": "...", "input": { ... }, "by"?: "...", "reason"?: "..." }',
  ),
  [UPDATES.resolve]: answering('resolve', 'Give a waiting call its result: { "id": "...", "value": ... }'),
  [UPDATES.reject]: answering('reject', 'Fail a waiting call: { "id": "...", "message": "..." }'),
  [UPDATES.upgrade]: {
    description: 'Adopt the current definition: { "agent"?: "...", "context"?: ... }',
    check: (_, given) => checkUpgrade(given ?? {}),
    run: (state, given, request) => upgrade(state, { for: 'upgrade', request }, given ?? {}),
  },
  [UPDATES.rewind]: {
    description: 'Drop a turn and the later ones: { "turnId": "..." }',
    check: (state, given) => checkRewind(state, given ?? {}),
    run: (state, given, request) => rewind(state, given, [request]),
  },
  [ADVANCE_UPDATE]: {
    description: "Internal: for tests, brings every wait's expiry closer",
    check: checkAdvance,
    run: advance,
  },
};

/** It changes nothing, so a driver may ask before it lets the update into the history. */
export function checkUpdate(state: State, { request, name, payload }: Update): Refusal | undefined {
  if (state.givenUp?.includes(senderIdOf(request))) return GIVEN_UP;
  if (state.lifeCycle.phase === 'closed') return { code: 'closed', message: 'The conversation has ended.' };
  return (UPDATE_HANDLERS[name] as Handler).check(state, payload as never);
}

export function receiveUpdate(state: State, update: Update): void {
  const refusal = checkUpdate(state, update);
  if (refusal) answer(state, [update.request], { refusal });
  else (UPDATE_HANDLERS[update.name] as Handler).run(state, update.payload as never, update.request);
}

/** An update that has not taken effect by now never will, whether it is still to come or is being checked. */
export function withdrawUpdate(state: State, id: unknown): void {
  if (typeof id !== 'string' || id === '' || id.length > MAX_ID_LENGTH) return;
  const isWithdrawn = (request: string): boolean => senderIdOf(request) === id;
  (state.givenUp ??= []).push(id);
  withdrawAnswers(state, isWithdrawn, GIVEN_UP);
  withdrawUpgrades(state, isWithdrawn, GIVEN_UP);
}

/** Each try of an update has an id of its own, which begins with this and a slash. */
function senderIdOf(request: string): string {
  return request.split('/')[0] as string;
}

function checkAdvance({ pin }: State, ms: number): Refusal | undefined {
  if (!pin.definition?.hasTestClock)
    return { code: 'invalid_input', message: "Only a test harness's conversations can let time pass." };
  return Number.isFinite(ms) && ms > 0 && ms <= LONGEST_ADVANCE_MS
    ? undefined
    : { code: 'invalid_input', message: 'Give a number of milliseconds.' };
}

function advance(state: State, ms: number, request: string): void {
  for (const subject of state.waits.map(subjectOf))
    subject.expiresAt &&= new Date(Date.parse(subject.expiresAt) - ms).toISOString();
  answer(state, [request], { result: undefined });
}
