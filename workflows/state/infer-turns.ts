// Finds the turns in a transcript that has no log of them: one that was imported, or that 0.1.0 saved.
import type { Outcome } from '../../protocol/internal/reads';
import type { Message } from '../../protocol/messages';
import { isNotice, isOutcomeNotice } from '../../protocol/notices';
import type { SavedState } from './saved-state';
import type { Entry } from './transcript';
import { endingOf, type LoggedTurn } from './turn-log';

type Known = Pick<SavedState, 'transcript' | 'journal' | 'turnLog' | 'turn'>;

/** Adds them to the log, and gives each entry its place. */
export function inferTurns(state: Known, messageAt: (index: number) => Message): void {
  const { transcript, journal, turnLog } = state;
  const records = new Map(journal.records.map((record) => [record.id, record]));
  const begin = (id: string, more?: Partial<LoggedTurn>): LoggedTurn => {
    const json = records.get(id)?.outcome;
    const turn: LoggedTurn = {
      id,
      number: ++turnLog.count,
      origin: 'user',
      status: id === state.turn?.id ? 'running' : 'done',
      messages: [{ id, beforeStep: 1 }],
      steps: [],
      usage: {},
      ...(json && endingOf(JSON.parse(json) as Outcome)),
      ...more,
    };
    turnLog.turns.push(turn);
    return turn;
  };
  const nextImportedId = (): string => `imported-${turnLog.count + 1}`;

  // A turn that Claude answered and that is not in the transcript was compacted.
  const present = new Set(transcript.entries.map(({ messageId }) => messageId));
  const answered = journal.records.filter(
    ({ id, outcome }) => !present.has(id) && outcome?.startsWith('{"type":"result"'),
  );
  for (const { id } of answered) begin(id, { compacted: true });

  let turn = turnLog.turns.at(-1);
  let isImported = true;
  for (const [index, entry] of transcript.entries.entries()) {
    const { messageId, role, attached } = entry;
    if (role === 'assistant') {
      turn ??= begin(nextImportedId(), { compacted: true });
      turn.steps.push({ number: turn.steps.length + 1, replied: true });
      Object.assign(entry, { turn: turn.number, step: turn.steps.length });
    } else if (messageId !== undefined) {
      isImported = false;
      if (turn && records.get(messageId)?.joined === turn.id)
        turn.messages.push({ id: messageId, beforeStep: turn.steps.length + 1 });
      else turn = begin(messageId);
      entry.turn = turn.number;
    } else if (isImported && !attached && !isNotice(messageAt(index).content)) {
      turn = begin(nextImportedId(), isOutcomeNotice(messageAt(index).content) ? { origin: 'tool' } : {});
      entry.turn = turn.number;
    }
  }
  renumberSteps(state);
}

/** A compaction may have dropped the running turn's first steps, and its next step must follow those that are left. */
function renumberSteps({ turn: running, turnLog, transcript }: Known): void {
  const turn = turnLog.turns.findLast(({ id }) => id === running?.id);
  const dropped = (running?.steps ?? 0) - (turn?.steps.length ?? 0);
  if (!turn || dropped <= 0) return;
  for (const step of turn.steps) step.number += dropped;
  for (const entry of transcript.entries as Entry[])
    if (entry.turn === turn.number && entry.step) entry.step += dropped;
}
