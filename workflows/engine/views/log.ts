// The `log` view. It sends the texts as they are stored, and the reader folds the entries.
import { digestOf } from '../../../protocol/digest';
import type { LogLine, View } from '../../../protocol/internal/reads';
import { PAGE_CHARS, type Lines } from '../../../protocol/pages';
import { checkClaim } from '../inbox/messages';
import { entriesAfter, entriesOf, noSuchTurn } from '../state/log';
import type { Logged } from '../state/parts';
import { withCost } from '../state/spending';
import type { State } from '../state/state';
import { bytesOf, jsonOf } from '../state/texts';

type Page = { entries: Logged[]; cursor: number; hasMore: boolean };

/** What an entry takes beside its texts, roughly. */
const ENTRY_BYTES = 150;

export function logView(
  state: State,
  { claim, after, limit = Infinity, before }: Extract<View, { name: 'log' }>,
): Lines {
  const mismatch = checkClaim(state, claim);
  const page = mismatch ? undefined : after === undefined ? latestTurns(state, limit, before) : following(state, after);
  if (!page) return withHead({ problem: mismatch ?? noSuchTurn(before) }, []);
  const { entries, cursor, hasMore } = page;
  const running = state.turn && { turn: state.turn.number, ...withCost(state, state.turn.usage) };
  return withHead(
    { cursor, hasMore, running },
    entries.map((entry) => lineOf(state, entry)),
  );
}

/** The head says which lines follow, so the view is the same while the head is. */
export function withHead(head: LogLine | object, lines: string[], revision = 0): Lines {
  const line = JSON.stringify(head);
  return { lines: [line, ...lines], version: digestOf(`${revision} ${lines.length} ${line}`) };
}

/** As many as fit a page, and at least one. What a rewind has dropped is left out. */
function following(state: State, after: number): Page {
  const dropped = new Set(entriesOf(state, 'turn').flatMap((entry) => (entry.dropped ? entry.turn : [])));
  const entries: Logged[] = [];
  let room = PAGE_CHARS;
  for (const entry of entriesAfter(state, after)) {
    if (dropped.has(entry.turn ?? 0) || ('freed' in entry && entry.freed)) continue;
    room -= sizeOf(state, entry);
    if (room < 0 && entries.length > 0) return { entries, cursor: (entries.at(-1) as Logged).seq, hasMore: true };
    entries.push(entry);
  }
  return { entries, cursor: state.log.seq, hasMore: false };
}

/** The latest turns before `before`: at most `limit`, and beyond the first only as many as fit a page. */
function latestTurns(state: State, limit: number, before: string | undefined): Page | undefined {
  const { entries, seq: cursor } = state.log;
  const turnOfMessage = new Map(
    entries.flatMap((entry) => ('message' in entry ? [[entry.message, entry.turn] as const] : [])),
  );
  // A queued message has no turn's number yet, so its position stands in for one.
  const keyOf = (entry: Logged): number => entry.turn ?? turnOfMessage.get(entry.seq) ?? -entry.seq;
  const all = [
    ...entriesOf(state, 'turn').flatMap(({ id, turn, dropped }) => (dropped ? [] : { id, key: turn })),
    ...state.queue.map(({ id, message }) => ({ id, key: -message })),
  ];
  const end = before === undefined ? all.length : all.findLastIndex(({ id }) => id === before);
  if (end < 0) return undefined;

  const sizes = new Map(all.slice(Math.max(end - limit, 0), end).map(({ key }) => [key, 0]));
  const candidates = entries.filter((entry) => sizes.has(keyOf(entry)));
  for (const entry of candidates) sizes.set(keyOf(entry), (sizes.get(keyOf(entry)) ?? 0) + sizeOf(state, entry));
  const chosen = new Set<number>();
  let room = 2 * PAGE_CHARS;
  for (const [key, size] of [...sizes].reverse()) {
    if ((room -= size) < 0 && chosen.size > 0) break;
    chosen.add(key);
  }
  return { entries: candidates.filter((entry) => chosen.has(keyOf(entry))), cursor, hasMore: chosen.size < end };
}

/** An ending's text is that of a reply, and a changed message is in its own entry too. */
function sizeOf(state: State, { type, content = [], value }: Logged): number {
  return ENTRY_BYTES + (type === 'end' ? 0 : bytesOf(state, content) + bytesOf(state, value ?? []));
}

function lineOf(state: State, { content, value, ...entry }: Logged): string {
  if (entry.type === 'end') return JSON.stringify(entry);
  const field = (name: string, json: string | undefined): string => (json === undefined ? '' : `,"${name}":${json}`);
  const own = JSON.stringify(entry.type === 'request' ? { ...entry, facts: undefined } : entry).slice(0, -1);
  const texts =
    field('content', content === undefined ? content : jsonOf(state, content)) +
    field('value', value === undefined ? value : jsonOf(state, value));
  return `${own}${texts}}`;
}
