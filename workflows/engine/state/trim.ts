// Every rollover copies the log, so it is bounded. It keeps all that the transcript still has, and the newest of the rest.
import { entriesOf } from './log';
import type { Logged, Ref } from './parts';
import type { State } from './state';
import { idsOf, isKept } from './texts';

const KEPT_BYTES = 1_000_000;
/** Of turns and refusals that have no text left. */
const KEPT_ENDINGS = 1000;
const KEPT_IDS = 10_000;
/** What the entries of a step or a turn take beside their texts, roughly. */
const ENTRY_BYTES = 200;
const LEAST_ENTRIES_BETWEEN_TRIMS = 200;

/** The more entries there are, the more seldom it looks at them all. A text that is let go makes it due at once. */
export function trimIfDue(state: State): void {
  const { log } = state;
  if (log.untilTrim > 0) return;
  eraseTexts(state);
  eraseEntries(state);
  log.untilTrim = Math.max(log.entries.length / 4, LEAST_ENTRIES_BETWEEN_TRIMS);
}

function refsOf({ content, value }: Logged): number[] {
  return idsOf(content).concat(idsOf(value));
}

function eraseTexts(state: State): void {
  const { log, transcript, queue, turn, texts } = state;
  const inUse: Ref[] = [
    ...transcript.slots.flatMap(({ content, written = [] }) => [content, written]),
    ...queue.map(({ content }) => content),
    ...(turn?.results ?? []).map((result) => result?.block ?? []),
    turn?.answer?.content ?? [],
  ];
  const kept = new Set(inUse.flat());
  // Whatever their size: a reader who keeps up must miss nothing, and a refused message can be sent again as it was.
  const latest = new Set<Logged>([...entriesOf(state, 'reply').slice(-2), ...entriesOf(state, 'end').slice(-2)]);
  const messages = new Set([...queue, ...entriesOf(state, 'turn').slice(-1)].map(({ message }) => message));
  let room = KEPT_BYTES;
  for (const entry of log.entries.toReversed()) {
    const loose = refsOf(entry).filter((id) => id in texts && !kept.has(id));
    const bytes = loose.reduce((sum, id) => sum + (texts[id]?.bytes ?? 0) + ENTRY_BYTES, 0);
    if (!latest.has(entry) && !messages.has(entry.seq)) {
      if (bytes > room) continue;
      room -= bytes;
    }
    for (const id of loose) kept.add(id);
  }
  for (const id of Object.keys(texts).map(Number)) if (!kept.has(id)) delete texts[id];
}

/** A step goes with its reply. A turn that has no text left stays a while longer, to say how it ended. */
function eraseEntries(state: State): void {
  const { log, texts, turn: running } = state;
  const turnOfMessage = new Map(
    log.entries.flatMap((entry) => ('message' in entry ? [[entry.message, entry.turn]] : [])),
  );
  const turnOf = (entry: Logged): number | undefined => entry.turn ?? turnOfMessage.get(entry.seq);
  const [lostSteps, withText, withLoss] = [
    new Set<string>(),
    new Set([running?.number]),
    new Set<number | undefined>(),
  ];
  for (const entry of log.entries) {
    const refs = refsOf(entry);
    const hasText = refs.some((id) => id in texts);
    if (hasText) withText.add(turnOf(entry));
    const isLost =
      entry.type === 'reply'
        ? !hasText && refs.length > 0
        : entry.type !== 'end' && !isKept(state, entry.content ?? []);
    if (isLost) withLoss.add(turnOf(entry));
    if (isLost && entry.type === 'reply') lostSteps.add(`${entry.turn} ${entry.step}`);
  }
  const queued = new Set(state.queue.map(({ message }) => message));
  const isBare = (entry: Logged): boolean =>
    entry.type === 'turn' ? !withText.has(entry.turn) : turnOf(entry) === undefined && !queued.has(entry.seq);
  const gone = new Set(log.entries.filter(isBare).slice(0, -KEPT_ENDINGS));
  // A call in the background can add entries to a turn that has gone.
  const keptTurns = new Set(entriesOf(state, 'turn').flatMap((entry) => (gone.has(entry) ? [] : entry.turn)));

  const forgotten = new Set(log.forgotten);
  log.entries = log.entries.filter((entry) => {
    if (entry.type === 'turn' && withLoss.has(entry.turn)) entry.compacted = true;
    const turn = turnOf(entry);
    const isGone = turn === undefined ? gone.has(entry) : !keptTurns.has(turn);
    if (isGone && (entry.type === 'message' || entry.type === 'refused') && !entry.freed) forgotten.add(entry.id);
    return !isGone && !('step' in entry && lostSteps.has(`${entry.turn} ${entry.step}`));
  });
  log.forgotten = [...forgotten].slice(-KEPT_IDS);
}
