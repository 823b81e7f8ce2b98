// A rewind drops a turn and the later ones, as if their messages had never been sent. A call in the background belongs
// to the turn that made it, and so does its outcome.
import type { Claim } from '../../../protocol/internal/claim';
import type { ViewProblem } from '../../../protocol/internal/reads';
import type { Signals } from '../../../protocol/internal/signals';
import { MAX_ID_LENGTH } from '../../../protocol/limits';
import type { Content } from '../../../protocol/messages';
import type { Problem, Rewind } from '../../../protocol/public';
import { withdrawCall, WITHDRAWN } from '../calls/calls';
import { answer, jobsOf } from '../state/jobs';
import {
  entriesOf,
  isIdTaken,
  latestAbout,
  noSuchTurn,
  record,
  refuse,
  turnOfMessage,
  type LoggedAs,
} from '../state/log';
import type { Queued, Ref } from '../state/parts';
import { checkRoom, enqueue, storeMessage, takeQueued } from '../state/queue';
import type { State } from '../state/state';
import { isKept } from '../state/texts';
import { rewrite } from '../state/transcript';
import { checkClaim, checkContent, contentOf, mayRecord } from './messages';
import { remember, stopTurn } from './stop';
import { upgrade } from './upgrade';

type Request = Rewind & { claim?: Claim };
type Sent = { id: string; content: Ref; steer?: boolean };

const REWOUND: Problem = { code: 'stopped', message: 'A rewind dropped the message.' };

export function checkRewind(state: State, { turnId, rewindId, claim }: Request): ViewProblem | undefined {
  const isId = (id: unknown): boolean => typeof id === 'string' && id.length <= MAX_ID_LENGTH;
  if (!isId(turnId) || !isId(rewindId ?? '')) return { code: 'invalid_input', message: 'Give the id of a turn.' };
  const mismatch = checkClaim(state, claim);
  if (mismatch || state.seenIds.includes(rewindId as string)) return mismatch;
  if (state.start.oneTurn || state.lifeCycle.phase !== 'open')
    return { code: 'closed', message: 'Only a conversation that takes more messages can be rewound.' };
  if (state.queue.some(({ id }) => id === turnId)) return undefined;
  const turn = turnOfMessage(state, turnId);
  if (!turn || turn.dropped) return noSuchTurn(turnId);
  if (turn.id !== turnId)
    return {
      code: 'invalid_input',
      message: `That message steered the turn ${JSON.stringify(turn.id)}. Rewind that turn.`,
    };
  if (turn.turn > state.transcript.summarized) return undefined;
  return { code: 'forgotten', message: 'That turn, or a later one, has been compacted, so it cannot be taken back.' };
}

/** The ids are free at once. The transcript is cut, and the `requests` are answered, once the running turn has ended. */
export function rewind(state: State, { turnId, rewindId }: Request, requests: string[]): void {
  const isRepeat = state.seenIds.includes(rewindId as string);
  remember(state, rewindId);
  const place = state.queue.findIndex(({ id }) => id === turnId);
  const from = place < 0 && !isRepeat ? turnOfMessage(state, turnId)?.turn : undefined;
  if (!isRepeat) {
    const ids = dropQueued(state, (queued, index) => queued.origin === 'user' && index >= place);
    if (from !== undefined) dropTurns(state, from, ids);
    else record(state, { type: 'rewind', ids });
  }
  if (state.rewinding) state.rewinding.requests.push(...requests);
  else answer(state, requests, { result: undefined });
}

function dropQueued(state: State, wanted: (queued: Queued, index: number) => boolean): string[] {
  return takeQueued(state, wanted).map(({ id }) => {
    free(state, id);
    refuse(state, id, REWOUND, { isOfLatest: true });
    free(state, id);
    return id;
  });
}

function free(state: State, id: string): void {
  Object.assign(latestAbout(state, id) ?? {}, { freed: true });
}

function dropTurns(state: State, from: number, queuedIds: string[]): void {
  const { turn: running, transcript, log } = state;
  const dropped = entriesOf(state, 'turn').filter((entry) => entry.turn >= from && !entry.dropped);
  const numbers = new Set(dropped.map(({ turn }) => turn));
  const messages = messagesOf(state, numbers);
  const agent = entriesOf(state, 'hand_off').find(({ turn }) => numbers.has(turn))?.from;
  for (const entry of dropped) entry.dropped = true;
  for (const entry of messages) entry.freed = true;
  for (const { id } of messages) free(state, id);
  record(state, { type: 'rewind', ids: [...messages.map(({ id }) => id), ...queuedIds] });
  // Claude must still hear how the calls of the kept turns ended.
  for (const { id, origin, madeIn = 0, content } of messages) {
    const slot = transcript.slots.findLast(({ messageId }) => messageId === id);
    if (origin !== 'user' && madeIn < from && slot)
      enqueue(state, { id, origin, madeIn, content: slot.content }, content);
  }
  const earlier = state.rewinding;
  state.rewinding = { from, to: log.turns, requests: earlier?.requests ?? [], agent: agent ?? earlier?.agent };
  // A turn can be logged after the running one without having run, if it was stopped in the queue.
  if (running && running.number >= from) stopTurn(state);
}

/** The entries of the messages that began these turns, or steered them. */
function messagesOf(state: State, turns: Set<number>): LoggedAs<'message'>[] {
  const positions = new Set(
    state.log.entries.flatMap((entry) => ('message' in entry && turns.has(entry.turn) ? entry.message : [])),
  );
  return entriesOf(state, 'message').filter(({ seq }) => positions.has(seq));
}

export function finishRewind(state: State): void {
  const { rewinding, turn: running, transcript } = state;
  if (!rewinding || (running && running.number >= rewinding.from)) return;
  const { from, to, requests, isCut } = rewinding;
  if (!isCut) {
    const isDropped = (turn = 0): boolean => turn >= from && turn <= to;
    for (const call of state.calls.filter(({ turn }) => isDropped(turn))) withdrawCall(state, call, WITHDRAWN);
    const ids = dropQueued(state, ({ madeIn }) => isDropped(madeIn));
    if (ids.length > 0) record(state, { type: 'rewind', ids });
    const cut = transcript.slots.findIndex(({ turn }) => isDropped(turn));
    if (cut >= 0) rewrite(state, transcript.slots.slice(0, cut));
    state.lastTurnId = entriesOf(state, 'turn').findLast(({ dropped }) => !dropped)?.id;
    state.exchange = undefined;
    rewinding.isCut = true;
    // The transcript no longer has the hand-off, so the conversation returns to the agent that made it. One may have
    // come while the running turn was ending.
    const late = entriesOf(state, 'hand_off').findLast(({ turn }) => turn === to);
    const agent = rewinding.agent ?? (late && isDropped(late.turn) ? late.from : undefined);
    if (agent !== undefined) upgrade(state, { for: 'rewind' }, { agent });
  }
  if (jobsOf(state, 'repin').some(({ purpose }) => purpose.for === 'rewind')) return;
  answer(state, requests, { result: undefined });
  state.rewinding = undefined;
}

/** Whole or not at all. A refusal is the outcome of `changeId`, since the message's id may be that of the kept turn. */
export function receiveReplacement(state: State, given: Signals['replace'], randomId: string): void {
  const { turnId, changeId, claim, parcel, message } = given;
  const id = given.messageId || randomId;
  const content = contentOf(state, given);
  if (!mayRecord(state, id, claim) || !mayRecord(state, changeId, claim)) return;
  if (state.seenIds.includes(changeId) || isIdTaken(state, changeId)) return;
  const request = { turnId, rewindId: changeId, claim };
  const isEdit = parcel !== undefined || message !== undefined;
  const problem =
    checkRewind(state, request) ??
    (isEdit ? (checkContent(given, content) ?? checkRoom(state, content as Content)) : undefined);
  const sent =
    problem ?? (isEdit ? [{ id, content: storeMessage(state, content as Content) }] : sentAgain(state, turnId, id));
  if (!Array.isArray(sent)) {
    for (const refused of new Set([changeId, id]))
      if (!isIdTaken(state, refused)) refuse(state, refused, sent as Problem);
    return;
  }
  // A message that has this id already, and would keep it, is this one sent twice.
  if (id !== turnId && isIdTaken(state, id)) return;
  rewind(state, request, []);
  for (const each of sent) if (!isIdTaken(state, each.id)) enqueue(state, { ...each, origin: 'user' });
}

/** The user's messages of a turn, as they were. An outcome needs no sending, since a rewind queues it again. */
function sentAgain(state: State, turnId: string, id: string): Sent[] | ViewProblem {
  const turn = state.queue.some((queued) => queued.id === turnId) ? undefined : turnOfMessage(state, turnId);
  const messages = turn
    ? messagesOf(state, new Set([turn.turn]))
    : entriesOf(state, 'message')
        .filter((each) => each.id === turnId)
        .slice(-1);
  if (!messages.every(({ content }) => content !== undefined && isKept(state, content)))
    return { code: 'forgotten', message: "That turn's message is no longer kept, so it cannot be sent again." };
  return messages
    .filter(({ origin }) => origin === 'user')
    .map((each) =>
      each.id === turnId
        ? { id, content: each.content as Ref }
        : { id: each.id, content: each.content as Ref, steer: true },
    );
}
