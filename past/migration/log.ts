// Writes the log. A frozen run is migrated again whenever it has changed, and its readers keep their cursors. So an entry
// must get the same position each time: that of its event or its stamp, or else the next one after the entry before it.
import type { Logged } from '../../workflows/engine/state/parts';
import { bytesOf, store } from '../../workflows/engine/state/texts';
import { keyOfTurn } from '../turn-key';
import type { LoggedTurn } from './forms';
import type { Draft, Sources } from './sources';
import { draftsOfTurn, refusalOf } from './turns';

/** Far less than the distance between two stamps. */
const SMALLEST_GAP = 2 ** -40;

export function writeLog(sources: Sources): void {
  const { state, saved } = sources;
  const { log } = state;
  const add = (draft: Draft): number => {
    const seq = draft.seq ?? log.seq + Math.max(SMALLEST_GAP, log.seq * Number.EPSILON * 2);
    const message = 'message' in draft ? { message: log.entries.at(-1)?.seq } : {};
    log.entries.push({ ...draft, ...message, seq } as Logged);
    log.seq = Math.max(log.seq, seq);
    return seq;
  };
  const listed = listedTurns(sources);
  for (const drafts of inOrderOfTime([...unlisted(sources, listed), ...listed.map((turn) => draftsOf(sources, turn))]))
    drafts.forEach(add);

  for (const { id, content: given, steer, origin = 'user', stopped } of saved.queue) {
    const content = store(state, given);
    const madeIn = origin === 'user' ? undefined : sources.placeOfCall(id).turn;
    const shown = origin !== 'user' && Array.isArray(content) ? content.slice(1) : content;
    const [reuses, seq] = [sources.records.get(id)?.reuses, sources.stampOf('message', id)];
    const message = add({ type: 'message', id, origin, madeIn, reuses, content: shown, seq });
    const bytes = bytesOf(state, content);
    state.queue.push({ id, origin, madeIn, steer, stopped: stopped || undefined, content, bytes, message });
  }
  for (const { type, id, seq } of saved.stamps ?? []) if (type === 'rewind') add({ type, ids: [id], seq });
  log.entries.sort((one, other) => one.seq - other.seq);
  const seq = Math.max(log.seq, saved.journal.seq, saved.stamps?.at(-1)?.seq ?? 0);
  Object.assign(log, { seq, turns: saved.turnLog.count });
}

function draftsOf(sources: Sources, turn: LoggedTurn): Draft[] {
  const isImported = turn.startedAt === undefined && !sources.records.has(turn.id);
  return draftsOfTurn(sources, turn, { key: isImported ? undefined : keyOfTurn(sources.state.run.workflowId, turn) });
}

/** 0.1.0 kept no list of the messages that steered a turn, and a compaction may have dropped them. */
function listedTurns({ saved }: Sources): LoggedTurn[] {
  const joined = saved.journal.records.filter(({ joined, freed }) => joined !== undefined && !freed);
  return saved.turnLog.turns.map((turn) => {
    const isMissing = (id: string): boolean => !turn.messages.some((sent) => sent.id === id);
    const missing = joined.filter((record) => record.joined === turn.id && isMissing(record.id));
    const [own = { id: turn.id, beforeStep: 1 }, ...steering] = turn.messages;
    return { ...turn, messages: [own, ...missing.map(({ id }) => ({ id, beforeStep: 1 })), ...steering] };
  });
}

/** The messages that were refused, and the turns that are no longer listed. Their readers still get what they had. */
function unlisted(sources: Sources, listed: LoggedTurn[]): Draft[][] {
  const { state, saved, records, events } = sources;
  const written = new Set(listed.flatMap(({ messages }) => messages.map(({ id }) => id)));
  const rest = saved.journal.records.filter(({ id }) => !written.has(id));
  const all: Draft[][] = [];
  for (const { id, freed } of rest) {
    const outcome = sources.outcomeOf(id);
    const steering = rest.filter((record) => record.joined === id && record.freed === freed);
    const isBare = outcome?.type === 'failure' && Object.keys(outcome.failure.usage).length === 0;
    if (!outcome) continue;
    const ids = [id, ...steering.map((record) => record.id)];
    for (const each of ids) written.add(each);
    if (isBare && !events.has(id) && steering.length === 0) {
      all.push(refusalOf(sources, id));
      continue;
    }
    // Its number is lost, and no reader sees this one.
    const number = 1 / (all.length + 2);
    const messages = ids.map((each) => ({ id: each, beforeStep: 1 }));
    const turn: LoggedTurn = { id, number, origin: 'user', status: 'done', messages, steps: [], usage: {} };
    const drafts = draftsOfTurn(sources, turn, { dropped: true });
    all.push(freed ? drafts : [...drafts, { type: 'rewind', ids }]);
  }
  const hasEnded = (id: string): boolean => records.get(id)?.outcome === null || records.get(id)?.joined !== undefined;
  state.log.forgotten = rest.flatMap(({ id, freed }) => (!written.has(id) && !freed && hasEnded(id) ? id : []));
  return all;
}

/** A turn whose entries have no positions stays behind the one before it. */
function inOrderOfTime(turns: Draft[][]): Draft[][] {
  let [latest, wasListed] = [0, false];
  const placed = turns.map((drafts) => {
    const isListed = drafts.some((draft) => draft.type === 'turn' && !draft.dropped);
    const own = drafts.find(({ type, seq }) => type !== 'message' && seq !== undefined)?.seq;
    latest = own ?? (wasListed ? latest : 0);
    wasListed = isListed;
    return { drafts, position: latest };
  });
  return placed.sort((one, other) => one.position - other.position).map(({ drafts }) => drafts);
}
