// Turns the state that 0.2.0 saved into the engine's. It is a pure function, so queries of a frozen run use it too.
import type { Outcome } from '../protocol/internal/reads';
import type { Message, ResultBlock } from '../protocol/messages';
import type { Waiting } from '../protocol/public';
import { begunNotice } from '../workflows/engine/calls/background';
import { onVerdict } from '../workflows/engine/calls/verdicts';
import { refuse } from '../workflows/engine/state/log';
import type { Call, Turn, Wait } from '../workflows/engine/state/parts';
import { enqueue } from '../workflows/engine/state/queue';
import { emptyState, type State } from '../workflows/engine/state/state';
import { store } from '../workflows/engine/state/texts';
import { append } from '../workflows/engine/state/transcript';
import { emptyTurn, STOPPED } from '../workflows/engine/turn/turns';
import { WITHDRAWN } from '../workflows/engine/calls/results';
import type { RunningTurn, SavedState, SavedWait, Snapshot } from './forms';
import { writeLog } from './migrate-log';

/** `earlyResults` are those of a step that is still running, which only a query can meet. */
export function migrate(
  { state: saved, messages: lines }: Snapshot,
  now: number,
  earlyResults: ResultBlock[] = [],
): State {
  const { formerClaims, lifeCycle, lastTurnId, exchange, usage, reportedBlock, decisions, uploads } = saved;
  const state: State = {
    ...emptyState({ workflowId: '', runId: '', revision: 0 }, { ...saved.start, watched: saved.watched }, now),
    ...{ formerClaims, lifeCycle, lastTurnId, exchange, usage, reportedBlock, decisions, uploads },
    pin: { ...saved.pin, generation: 0 },
    container: saved.container?.id,
    unpromptedTurns: saved.unpromptedTurns ?? 0,
    settled: saved.settled ?? [],
    seenIds: saved.stopIds ?? [],
  };
  const messages = lines.map((line) => JSON.parse(line) as Message);
  writeTranscript(state, saved, messages);
  writeLog(state, saved, messages, earlyResults);
  writeMessages(state, saved);
  state.turn = saved.turn && runningTurn(state, saved, saved.turn);
  for (const wait of saved.waits ?? []) writeWait(state, saved, wait);

  // These turns have no key. Their time tells them from those of a conversation that had the same id.
  const keyOf = (number: number): string =>
    `${saved.turnLog.turns.find((turn) => turn.number === number)?.startedAt}-${number}`;
  state.endedEarly = (saved.endedEarly ?? []).map((turn) => ({ ...turn, key: keyOf(turn.number) }));
  state.reports = (saved.unreported ?? []).map((report) => ({
    ...report,
    turn: { ...report.turn, key: keyOf(report.turn.number) },
  }));
  return state;
}

function writeTranscript(
  state: State,
  { transcript: saved, turnLog, partialSummary }: SavedState,
  messages: Message[],
): void {
  const noted = new Set(
    turnLog.turns.flatMap((turn) => turn.messages.flatMap(({ id, hasNote }) => (hasNote ? id : []))),
  );
  for (const [index, { messageId, turn, fresh, checked }] of saved.entries.entries()) {
    const { role, content } = messages[index] as Message;
    const hasNote = noted.has(messageId as string) || undefined;
    append(state, {
      role,
      content: store(state, content),
      messageId,
      turn,
      fresh: fresh || undefined,
      checked,
      hasNote,
    });
  }
  const { revision, rejections, measured } = saved;
  const summarized = turnLog.turns.findLast(({ compacted }) => compacted)?.number ?? 0;
  Object.assign(state.transcript, { revision, rejections, measured, partialSummary, summarized });
}

/** The queue, and the messages that never had a turn or whose turn is no longer listed. */
function writeMessages(state: State, { journal, queue, turnLog, waits = [] }: SavedState): void {
  const logged = new Set(turnLog.turns.flatMap(({ messages }) => messages.map(({ id }) => id)));
  const open = new Set([
    ...queue.map(({ id }) => id),
    ...waits.flatMap(({ request }) => ('waiting' in request ? request.waiting.id : [])),
  ]);
  const steering = new Set(turnLog.turns.flatMap(({ messages }) => messages.slice(1).map(({ id }) => id)));
  for (const { id, outcome, freed } of journal.records) {
    if (freed || open.has(id) || (logged.has(id) && !steering.has(id))) continue;
    const known = outcome ? (JSON.parse(outcome) as Outcome) : undefined;
    if (known?.type === 'failure') refuse(state, id, { code: known.failure.code, message: known.failure.message });
    else if (!logged.has(id)) state.log.forgotten.push(id);
  }
  for (const { id, content: given, steer, origin = 'user', stopped } of queue) {
    const content = store(state, given);
    const shown = origin !== 'user' && Array.isArray(content) ? content.slice(1) : content;
    const madeIn = origin === 'user' ? undefined : placeOfCall(turnLog, id).turn;
    const { message } = enqueue(state, { id, origin, madeIn, steer, stopped: stopped || undefined, content }, shown);
    const reuses = journal.records.find((record) => record.id === id)?.reuses;
    Object.assign(state.log.entries.findLast(({ seq }) => seq === message) ?? {}, { reuses });
  }
}

function runningTurn(state: State, { turnLog, blocked }: SavedState, saved: RunningTurn): Turn {
  const {
    id,
    origin = 'user',
    messageIds,
    steps,
    files,
    usage,
    maxTokens,
    mustCompact,
    resumption,
    declined,
    fallback,
  } = saved;
  const { batchingSince, compactionPostponed, handOffSteps = [], formerLimits = [] } = saved;
  return {
    ...emptyTurn(
      { id, origin },
      turnLog.turns.findLast((turn) => turn.id === id && turn.status === 'running')?.number ?? 0,
    ),
    ...{ messageIds, steps, files, usage, maxTokens, mustCompact, resumption, declined, fallback },
    ...{ batchingSince, compactionPostponed, handOffSteps, formerLimits },
    askedStep: saved.announcedStep,
    answer: saved.text ? { content: store(state, saved.text) } : undefined,
    setbacks: { ...saved.setbacks, interruptions: saved.interruptions ?? 0 },
    ending: saved.stopped ? STOPPED : undefined,
    blocked: blocked && { ...blocked, until: state.now + blocked.delayMs, resumed: blocked.resumed || undefined },
  };
}

/** Only a call in the background outlived its step, and so a rollover. */
function writeWait(
  state: State,
  { turnLog, start, pin }: SavedState,
  { request, answers, verdict, wrap }: SavedWait,
): void {
  if (!('waiting' in request) || !request.waiting.background) return;
  const { id: key, tool: name, callId: id, input, kind }: Waiting = request.waiting;
  const place = placeOfCall(turnLog, key);
  const call: Call = {
    ...{ key, name, index: 0, ...place },
    tool: wrap?.tool ?? pin.definition?.tools.find((tool) => tool.name === name),
    input: wrap?.call ?? { id, input, waiting: true },
    claim: wrap
      ? { agent: wrap.hookOwner ?? wrap.agent, context: wrap.context }
      : { agent: request.waiting.agent, context: start.context },
    task: { type: 'wait', kind, input, maxChars: request.maxChars, wrapped: wrap && true },
    notice: begunNotice(request.waiting),
    hasBegun: true,
    inBackground: true,
  };
  const wait: Wait = { request, ...place, answers: answers.map((answer) => ({ answer, requests: [] })) };
  if (verdict?.verdict === 'withdrawn') return refuse(state, key, WITHDRAWN);
  state.calls.push(call);
  if (verdict) onVerdict(state, wait, verdict, { isOwnEnd: false });
  else state.waits.push(wait);
}

export function placeOfCall({ turns }: SavedState['turnLog'], key: string): { turn: number; step: number } {
  for (const turn of turns) {
    const step = turn.steps.find(({ calls }) => calls?.some(({ idempotencyKey }) => idempotencyKey === key));
    if (step) return { turn: turn.number, step: step.number };
  }
  return { turn: 0, step: 0 };
}
