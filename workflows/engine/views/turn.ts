// The `turn` view: the events and the outcome of one message.
import { eventsOf } from '../../../protocol/fold';
import type { Outcome, TurnLine, View } from '../../../protocol/internal/reads';
import { blocksOf, citationsOf, textOf } from '../../../protocol/messages';
import type { Lines } from '../../../protocol/pages';
import { FIRST_TURN, type Problem } from '../../../protocol/public';
import { checkClaim } from '../inbox/messages';
import { entriesAfter, expand, isIdTaken, latestAbout, turnOfMessage, type LoggedAs } from '../state/log';
import type { State } from '../state/state';
import { isKept } from '../state/texts';

type Ended = Outcome | { type: 'forgotten' };

/** Without `eventsAfter` it has no events. The view of an unknown id has no lines. */
export function turnView(
  state: State,
  { id, claim, eventsAfter = Infinity, subAgents }: Extract<View, { name: 'turn' }>,
): Lines {
  const mismatch = checkClaim(state, claim);
  if (mismatch) return { lines: [JSON.stringify(unanswered(mismatch))], version: 0 };
  const latest = latestAbout(state, id);
  if (!latest && !isIdTaken(state, id) && !(id === FIRST_TURN && state.start.oneTurn)) return { lines: [], version: 0 };

  const turn = latest?.type === 'message' ? turnOfMessage(state, id) : undefined;
  const events = (turn ? entriesAfter(state, Math.max(eventsAfter, turn.seq)) : [])
    .filter((entry) => entry.turn === turn?.turn && 'step' in entry && (subAgents || entry.type !== 'sub_agent'))
    .flatMap((entry) =>
      eventsOf(expand(state, entry)).map((event) => ({ type: 'event', seq: entry.seq, event }) as const),
    );
  const outcome = outcomeOfMessage(state, id);
  const lines: TurnLine[] = [
    { type: 'turn', turnId: turn?.id ?? id, freed: latest?.freed, reuses: latest?.reuses },
    ...events,
    ...(outcome ? [outcome] : []),
  ];
  return { lines: lines.map((line) => JSON.stringify(line)), version: events[0]?.seq ?? 0 };
}

/** A steering message shares the outcome of the turn that it joined. */
export function outcomeOfMessage(state: State, id: string): Ended | undefined {
  const latest = latestAbout(state, id);
  if (latest?.type === 'refused') return unanswered(latest.problem);
  if (!latest) return state.log.forgotten.includes(id) ? { type: 'forgotten' } : undefined;
  const turn = turnOfMessage(state, id);
  if (!turn || turn.turn === state.turn?.number) return undefined;
  const end = entriesAfter(state, turn.seq).find((entry) => entry.type === 'end' && entry.turn === turn.turn);
  return end && outcomeOf(state, end as LoggedAs<'end'>);
}

function outcomeOf(state: State, end: LoggedAs<'end'>): Ended {
  const { content, value: output } = expand(state, end);
  const { usage, cost, steps } = end;
  const totals = { text: textOf(content), usage, cost, steps };
  if ('problem' in end) return { type: 'failure', failure: { ...end.problem, ...totals } };
  if (!isKept(state, end.content ?? []) || !isKept(state, end.value ?? [])) return { type: 'forgotten' };
  const citations = end.cited && citationsOf(blocksOf(content));
  return { type: 'result', result: { ...totals, citations, files: end.files, stopReason: end.stopReason, output } };
}

function unanswered(problem: Problem): Outcome {
  return { type: 'failure', failure: { ...problem, text: '', usage: {}, steps: 0 } };
}
