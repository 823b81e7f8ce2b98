// The one way to stop a turn: it gets an ending, and `windDown` does the rest.
import type { Claim } from '../../../protocol/internal/claim';
import { MAX_ID_LENGTH } from '../../../protocol/limits';
import { FIRST_TURN, type Stop } from '../../../protocol/public';
import { callOf } from '../calls/find';
import { WITHDRAWN } from '../calls/results';
import { withdrawCall } from '../calls/stopping';
import type { Turn } from '../state/parts';
import type { State } from '../state/state';
import { endQueued, STOPPED } from '../turn/turns';
import { checkClaim } from './messages';

const KEPT_IDS = 100;

export function receiveStop(state: State, { messageId, stopId, claim }: Stop & { claim?: Claim }): void {
  const isRepeat = state.seenIds.includes(stopId as string);
  remember(state, stopId);
  // A sender with another agent or context has no turn here, even if one has its message's id.
  if (isRepeat || checkClaim(state, claim)) return;
  if (messageId === undefined || isCurrent(state, messageId)) return stopTurn(state);
  // The turn that a call in the background would start has that call's id.
  const call = callOf(state, messageId);
  if (call?.notice !== undefined) return withdrawCall(state, call, WITHDRAWN);
  endQueued(state, STOPPED, ({ id }) => id === messageId);
}

export function remember({ seenIds }: State, id: unknown): void {
  if (typeof id !== 'string' || id === '' || id.length > MAX_ID_LENGTH || seenIds.includes(id)) return;
  if (seenIds.push(id) > KEPT_IDS) seenIds.shift();
}

/** A turn that a rewind has dropped is only winding down, and its ids may be other messages' by now. */
function runningTurn({ turn, rewinding }: State): Turn | undefined {
  return turn && rewinding?.turns.includes(turn.number) ? undefined : turn;
}

function isCurrent(state: State, id: string): boolean {
  if (state.opening && state.start.oneTurn) return id === FIRST_TURN;
  return runningTurn(state)?.messageIds.includes(id) ?? state.queue[0]?.id === id;
}

/** Stops the running turn or, if none has begun, the one that is about to. */
export function stopTurn(state: State): void {
  const { opening, start, queue } = state;
  const turn = runningTurn(state);
  if (opening && start.oneTurn) opening.stopped = true;
  else if (turn) turn.ending ??= STOPPED;
  else if (queue[0]) queue[0].stopped = true;
}
