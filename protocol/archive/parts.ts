// The older entries of a log leave the workflow in parts, for the store or else for workflows of their own. Parts are
// stored data, so their form may only gain optional fields.
import { digestOf } from '../digest';
import type { Entry } from '../log';

/** Lines of JSON that were written once, and are named by their hash. */
export interface Written {
  digest: string;
  /** How many objects they take. */
  pages: number;
}

/** What a reader must know of a part to tell whether to read it. */
export interface Outline {
  /** At 0, its lines are entries. Above that they are parts, so that the workflow need list only a few. */
  height: number;
  /** The first and last position. A message that waited can be in a later part than its neighbours. */
  seqs: [number, number];
  /** The lowest turn that it tells of, if there is one. */
  firstTurn?: number;
  /** The highest turn that it or any earlier part tells of. */
  lastTurn: number;
  /** A rewind has since dropped its turns from this number on. */
  droppedFrom?: number;
  /** The fingerprints of the message ids in its entries. */
  ids?: string;
}

export type Part = Outline & Written;

/** A message's entry comes before its turn has a number, so `inTurn` adds that. */
export type ArchivedEntry = Entry & { inTurn?: number };

/** The older end of a log. */
export interface Archive {
  /** In the order in which they were written. */
  parts: Part[];
  /** Those that no part has yet. */
  entries: ArchivedEntry[];
  /** It has every entry up to this position. */
  cursor: number;
  /** The id of the store that has the parts. Without it, Temporal has them. */
  store?: string;
}

const FINGERPRINT_CHARS = 4;

/** Two ids seldom share one, and then a reader only reads a part in vain. */
export function fingerprintOf(id: string): string {
  return digestOf(id).slice(-FINGERPRINT_CHARS);
}

export function mayHaveId({ height, ids = '' }: Outline, id: string): boolean {
  const wanted = fingerprintOf(id);
  for (let at = 0; at < ids.length; at += FINGERPRINT_CHARS) if (ids.startsWith(wanted, at)) return true;
  return height > 0;
}

export function dropTurnsFrom(part: Outline, turn: number | undefined): void {
  if (turn !== undefined && turn <= part.lastTurn) part.droppedFrom = Math.min(part.droppedFrom ?? turn, turn);
}
