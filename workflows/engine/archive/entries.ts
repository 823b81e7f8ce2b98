// The log's entries as the archive takes them.
import { fingerprintOf } from '../../../protocol/archive/ids';
import type { Outline } from '../../../protocol/archive/parts';
import { DEFAULT_ROLLOVER } from '../../../protocol/limits';
import { placesOf } from '../state/log';
import type { Logged } from '../state/parts';
import type { State } from '../state/state';
import { lineOf, sizeOf } from '../state/log-lines';

/** A part is this share of what a run's history may grow by: 256 KB by default. */
const PARTS_IN_A_ROLLOVER = 16;

/** `onMessage` may yet take something out of a message, and then that must not be in the archive. */
export function heldBack({ queue, turn }: State): (entry: Logged) => boolean {
  const ids = new Set([...queue.map(({ id }) => id), ...(turn?.messageIds ?? [])]);
  return (entry) => entry.type === 'message' && !entry.freed && ids.has(entry.id);
}

/** The oldest entries that are not archived, as many as fill a part. */
export function nextEntries(state: State): { entries: Logged[]; bytes: number; isFull: boolean } {
  const room = (state.pin.definition?.rollover ?? DEFAULT_ROLLOVER).bytes / PARTS_IN_A_ROLLOVER;
  const isHeldBack = heldBack(state);
  const next = { entries: [] as Logged[], bytes: 0, isFull: false };
  for (const entry of state.log.entries) {
    if (entry.archived || isHeldBack(entry)) continue;
    const bytes = sizeOf(state, entry);
    // Whoever reads the neighbours of a large entry should not have to read that too.
    if (next.bytes + bytes > room && next.entries.length > 0) return { ...next, isFull: true };
    next.entries.push(entry);
    next.bytes += bytes;
  }
  return { ...next, isFull: next.bytes >= room };
}

/** Gives nothing if a rewind has dropped them all. */
export function outlineOf(state: State, given: Logged[]): Outline | undefined {
  const { turnOf, isDropped } = placesOf(state);
  const entries = given.filter((entry) => !isDropped(entry));
  const [first, last] = [entries[0], entries.at(-1)];
  if (!first || !last) return undefined;
  const turns = entries.flatMap((entry) => turnOf(entry) ?? []);
  const ids = entries.flatMap((entry) =>
    entry.type === 'turn' || entry.type === 'joined' || entry.type === 'refused' ? entry.id : [],
  );
  return {
    height: 0,
    seqs: [first.seq, last.seq],
    firstTurn: turns.length > 0 ? Math.min(...turns) : undefined,
    lastTurn: Math.max(state.log.parts.at(-1)?.lastTurn ?? 0, ...turns),
    ids: ids.map(fingerprintOf).join(''),
  };
}

/** The wanted entries that no part has, as lines. What a rewind has dropped is left out. */
export function unarchivedLines(state: State, isWanted: (entry: Logged, turn?: number) => boolean): string[] {
  const { turnOf, isDropped } = placesOf(state);
  return state.log.entries
    .filter((entry) => !entry.archived && !isDropped(entry) && isWanted(entry, turnOf(entry)))
    .map((entry) => lineOf(state, entry, entry.type === 'message' ? { inTurn: turnOf(entry) } : {}));
}
