// Every rollover copies the log, so the state keeps only all that the transcript still has, and the newest of the rest.
// It lets go of nothing that the archive lacks. Such an entry is overdue, and stays until it has been archived.
import { DEFAULT_ROLLOVER } from '../../../protocol/limits';
import { heldBack } from '../archive/entries';
import { entriesOf, placesOf, type Places } from './log';
import type { Logged, Ref } from './parts';
import type { State } from './state';
import { idsOf, isKept } from './texts';

/** The rest may take this share of what a run's history may grow by: 1 MB by default. */
const KEPT_SHARE = 1 / 4;
/** Of turns and refusals that have no text left. */
const KEPT_ENDINGS = 1000;
export const KEPT_IDS = 10_000;
/** What the entries of a step or a turn take beside their texts, roughly. */
const ENTRY_BYTES = 200;
const LEAST_ENTRIES_BETWEEN_TRIMS = 200;

/** The more entries there are, the more seldom it looks at them all. A text that is let go makes it due at once. */
export function trimIfDue(state: State): void {
  const { log } = state;
  if (log.untilTrim > 0 || state.run.isReplay) return;
  const places = placesOf(state);
  const isHeldBack = heldBack(state);
  log.overdue = undefined;
  const mayGo = (entry: Logged, bytes = ENTRY_BYTES): boolean => {
    if (entry.archived || places.isDropped(entry)) return true;
    const { to = 0, bytes: before = 0 } = log.overdue ?? {};
    if (!isHeldBack(entry)) log.overdue = { to: Math.max(to, entry.seq), bytes: before + bytes };
    return false;
  };
  eraseTexts(state, mayGo);
  eraseEntries(state, places, mayGo);
  log.untilTrim = Math.max(log.entries.length / 4, LEAST_ENTRIES_BETWEEN_TRIMS);
}

function refsOf({ content, value }: Logged): number[] {
  return idsOf(content).concat(idsOf(value));
}

function eraseTexts(state: State, mayGo: (entry: Logged, bytes: number) => boolean): void {
  const { log, transcript, queue, turn, texts, pin } = state;
  const inUse: Ref[] = [
    ...transcript.slots.flatMap(({ content, written = [] }) => [content, written]),
    ...queue.map(({ content }) => content),
    ...(turn?.results ?? []).map((result) => result?.block ?? []),
    turn?.answer?.content ?? [],
  ];
  const kept = new Set(inUse.flat());
  // Whatever their size: a reader who keeps up needs no archive, and a refused message can be sent again as it was.
  const latest = new Set<Logged>([...entriesOf(state, 'reply').slice(-2), ...entriesOf(state, 'end').slice(-2)]);
  const messages = new Set([...queue, ...entriesOf(state, 'turn').slice(-1)].map(({ message }) => message));
  let room = (pin.definition?.rollover ?? DEFAULT_ROLLOVER).bytes * KEPT_SHARE;
  for (const entry of log.entries.toReversed()) {
    const loose = refsOf(entry).filter((id) => id in texts && !kept.has(id));
    const bytes = loose.reduce((sum, id) => sum + (texts[id]?.bytes ?? 0) + ENTRY_BYTES, 0);
    if (!latest.has(entry) && !messages.has(entry.seq)) {
      if (bytes <= room) room -= bytes;
      else if (mayGo(entry, bytes)) continue;
    }
    for (const id of loose) kept.add(id);
  }
  for (const id of Object.keys(texts).map(Number)) if (!kept.has(id)) delete texts[id];
}

/** A step goes with its reply. A turn that has no text left stays a while longer, so that a rewind can pass it. */
function eraseEntries(state: State, { turnOf, isDropped }: Places, mayGo: (entry: Logged) => boolean): void {
  const { log, texts, turn: running } = state;
  const [lostSteps, withText] = [new Set<string>(), new Set([running?.number])];
  for (const entry of log.entries) {
    const refs = refsOf(entry);
    if (refs.some((id) => id in texts)) withText.add(turnOf(entry));
    else if (entry.type === 'reply' && refs.length > 0) lostSteps.add(`${entry.turn} ${entry.step}`);
  }
  const queued = new Set(state.queue.map(({ message }) => message));
  const isBare = (entry: Logged): boolean =>
    entry.type === 'turn' ? !withText.has(entry.turn) : turnOf(entry) === undefined && !queued.has(entry.seq);
  const old = new Set(log.entries.filter(isBare).slice(0, -KEPT_ENDINGS));
  // A call in the background can add entries to a turn that has gone.
  const keptTurns = new Set(entriesOf(state, 'turn').flatMap((entry) => (old.has(entry) ? [] : entry.turn)));
  // A turn goes whole or not at all.
  const staying = log.entries.filter((entry) => !keptTurns.has(turnOf(entry) ?? 0) && turnOf(entry) && !mayGo(entry));
  for (const entry of staying) keptTurns.add(turnOf(entry) as number);

  const forgotten = new Set(log.forgotten);
  log.entries = log.entries.filter((entry) => {
    const turn = turnOf(entry);
    const isOld = turn === undefined ? old.has(entry) : !keptTurns.has(turn);
    const isGone = (isOld || ('step' in entry && lostSteps.has(`${entry.turn} ${entry.step}`))) && mayGo(entry);
    if (isGone && (entry.type === 'message' || entry.type === 'refused') && !entry.freed) forgotten.add(entry.id);
    if ((isGone || !isKept(state, refsOf(entry))) && !isDropped(entry)) {
      log.wholeAfter = Math.max(log.wholeAfter, entry.seq);
      log.wholeFrom = Math.max(log.wholeFrom, turn === undefined ? 0 : turn + 1);
    }
    return !isGone;
  });
  log.forgotten = [...forgotten].slice(-KEPT_IDS);
}
