// Keeps the store up to date, for a conversation that has one. A turn is stored before its outcome is told or the next
// begins, and the whole conversation before it closes.
import { digestOf } from '../../../protocol/digest';
import type { StoreOpened } from '../../../protocol/internal/activities';
import type { Problem } from '../../../protocol/public';
import { acceptedClaims } from '../inbox/messages';
import type { JobEnd } from '../state/effects';
import { jobsOf, startActivity } from '../state/jobs';
import { afterFailure } from '../state/life-cycle';
import { entriesAfter } from '../state/log';
import type { Job } from '../state/parts';
import type { State } from '../state/state';
import { writeNextPart } from './parts';

const ID_TAKEN: Problem = {
  code: 'closed',
  message: 'The store has an earlier conversation with this id. Start another under a new id, or delete that one.',
};

/** One job at a time, since each builds on what the last has written. */
export function keepArchive(state: State): void {
  const { store, log, turn } = state;
  if (jobsOf(state, 'openStore', 'writePart', 'writeHead').length > 0) return;
  if (isOpening(state)) {
    const parts = log.parts.map((part) => ({ ...part, ids: undefined }));
    const input = { parts, claims: acceptedClaims(state), lacksTurns: log.turns > (turn ? 1 : 0) || undefined };
    return startActivity(
      state,
      { type: 'openStore' },
      { name: 'claudeAgent.openStore', input, summary: 'Open the store' },
    );
  }
  if (writeNextPart(state) || !store?.id || isStored(state)) return;
  startActivity(
    state,
    { type: 'writeHead', stored: { seq: log.seq, claims: claimsDigest(state), isFinal: store.isClosing } },
    { name: 'claudeAgent.writeHead', input: { store: store.id }, summary: 'Store the conversation' },
  );
}

export function onStoreOpened(state: State, _: Job<'openStore'>, end: JobEnd): void {
  if ('failure' in end) return;
  const opened = end.value as StoreOpened;
  if ('store' in opened) return void (state.store = { ...state.store, id: opened.store });
  state.store = { isTaken: true };
  state.lifeCycle = afterFailure(state.lifeCycle, ID_TAKEN);
  // No worker has said whether it has a codec, but this failure quotes nobody.
  if (!state.pin.definition) state.pin.sealed = false;
  if (state.turn) state.turn.ending ??= ID_TAKEN;
}

export function onHeadWritten({ store }: State, { stored }: Job<'writeHead'>, end: JobEnd): void {
  if ('failure' in end || !store) return;
  store.stored = stored;
  if (stored.seq >= (store.awaitedEnd ?? 0)) store.awaitedEnd = undefined;
}

/** For the turn whose end has just been logged. */
export function awaitStore({ store, log }: State): void {
  if (store && !store.isTaken) store.awaitedEnd = log.seq;
}

export function waitsForStore(state: State): boolean {
  return isOpening(state) || state.store?.awaitedEnd !== undefined;
}

/** For a workflow that is about to end. Says whether it may. */
export function finishStoring(state: State): boolean {
  const { store } = state;
  if (!store || store.isTaken) return true;
  store.isClosing = true;
  return isStored(state);
}

function isOpening({ store }: State): boolean {
  return !!store && !store.id && !store.isTaken;
}

/** A message is stored with its turn, and that once it has ended. */
function isStored(state: State): boolean {
  const { stored, isClosing } = state.store ?? {};
  const running = state.turn?.number ?? Infinity;
  const hasNews = entriesAfter(state, stored?.seq ?? 0).some(
    ({ type, turn = 0 }) => type !== 'message' && turn < running,
  );
  return !hasNews && stored?.claims === claimsDigest(state) && stored?.isFinal === isClosing;
}

function claimsDigest(state: State): string | undefined {
  return (state.formerClaims ?? state.pin.upgrade?.claim) && digestOf(JSON.stringify(acceptedClaims(state)));
}
