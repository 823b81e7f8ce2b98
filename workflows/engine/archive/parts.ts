// Writes the log's older entries out in parts, so that the state can let go of them. With a store, each part is written
// as soon as it is full. With none, a part costs a workflow, so it is written only once the state needs the room.
import { filterOf } from '../../../protocol/archive/ids';
import { dropTurnsFrom, type Outline, type Part, type Written } from '../../../protocol/archive/parts';
import type { JobEnd } from '../state/effects';
import { jobsOf, startActivity } from '../state/jobs';
import type { Job, Logged } from '../state/parts';
import type { State } from '../state/state';
import { nextEntries, outlineOf, unarchivedLines } from './entries';

/** This many parts of one height are listed in a part of the next. */
const PARTS_IN_A_LIST = 16;

/** Says whether it has begun to write one. */
export function writeNextPart(state: State): boolean {
  const { log, store } = state;
  const start = (outline: Outline, what: Pick<Job<'writePart'>, 'seqs' | 'bytes'>): true => {
    const activity = { input: { store: store?.id }, summary: 'Archive a part of the log' };
    startActivity(state, { type: 'writePart', outline, ...what }, { name: 'claudeAgent.writePart', ...activity });
    return true;
  };
  const listed = partsToList(state);
  if (listed) return start(outlineOfList(listed), { seqs: [], bytes: 0 });

  while (store?.id || log.overdue) {
    const { entries, bytes, isFull } = nextEntries(state);
    if (!(store?.id && isFull) && !isOverdue(state, entries[0])) break;
    const outline = outlineOf(state, entries);
    const seqs = entries.map(({ seq }) => seq);
    if (outline) return start(outline, { seqs, bytes });
    markArchived(state, seqs, bytes);
  }
  return false;
}

export function onPartWritten(state: State, { outline, seqs, bytes }: Job<'writePart'>, end: JobEnd): void {
  if ('failure' in end) return;
  if (outline.height > 0) state.log.parts.length -= PARTS_IN_A_LIST;
  state.log.parts.push({ ...outline, ...(end.value as Written) });
  markArchived(state, seqs, bytes);
}

/** Those of the part that is being written. */
export function linesOfPart(state: State): string[] {
  const [job] = jobsOf(state, 'writePart');
  if (job?.outline.height) return (partsToList(state) ?? []).map((part) => JSON.stringify(part));
  const seqs = new Set(job?.seqs);
  return unarchivedLines(state, ({ seq }) => seqs.has(seq));
}

/** For a rewind. A part never changes, so its outline says what is gone. */
export function dropArchivedTurns(state: State, from: number): void {
  for (const part of [...state.log.parts, ...jobsOf(state, 'writePart').map(({ outline }) => outline)])
    dropTurnsFrom(part, from);
}

/** What waits to be archived counts against the transcript's room, since a rollover must carry both. */
export function isArchiveBehind({ log: { overdue }, transcript, pin }: State): boolean {
  return !!overdue && transcript.bytes + overdue.bytes > (pin.definition?.compaction.maxBytes ?? Infinity);
}

function isOverdue({ log }: State, entry: Logged | undefined): boolean {
  return !!entry && entry.seq <= (log.overdue?.to ?? 0);
}

function markArchived(state: State, seqs: number[], bytes: number): void {
  const { log } = state;
  const archived = new Set(seqs);
  for (const entry of log.entries) if (archived.has(entry.seq)) entry.archived = true;
  if (!log.overdue) return;
  log.overdue.bytes -= bytes;
  if (!isOverdue(state, nextEntries(state).entries[0])) Object.assign(log, { overdue: undefined, untilTrim: 0 });
}

function partsToList({ log: { parts } }: State): Part[] | undefined {
  return parts.at(-PARTS_IN_A_LIST)?.height === (parts.at(-1)?.height ?? NaN)
    ? parts.slice(-PARTS_IN_A_LIST)
    : undefined;
}

function outlineOfList(parts: Part[]): Outline {
  const { height, lastTurn } = parts.at(-1) as Part;
  const seqs = parts.flatMap((part) => part.seqs);
  const turns = parts.flatMap(({ firstTurn }) => firstTurn ?? []);
  const firstTurn = turns.length > 0 ? Math.min(...turns) : undefined;
  const ids = height === 0 ? filterOf(parts.map((part) => part.ids).join('')) : undefined;
  return { height: height + 1, seqs: [Math.min(...seqs), Math.max(...seqs)], firstTurn, lastTurn, ids };
}
