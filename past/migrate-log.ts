// 0.2.0 recorded a turn in three places: the transcript, a list of facts, and a journal of the latest events. This joins
// them into the log. A reader's cursor is the position of an event in that journal, so such an event keeps its position.
// Every other entry gets a fraction between those.
import type { JournalEvent, Outcome } from '../protocol/internal/reads';
import type { Ending, Fact } from '../protocol/log';
import { blocksOf, isCall, isResult, textOf, type Message, type ResultBlock } from '../protocol/messages';
import type { Logged, Ref, Slot } from '../workflows/engine/state/parts';
import type { State } from '../workflows/engine/state/state';
import { read, store, storeBlock, storeValue } from '../workflows/engine/state/texts';
import { asBlocks } from '../workflows/engine/turn/replies';
import type { LoggedStep, LoggedTurn, SavedEvent, SavedState } from './forms';

type Draft = Fact & { at?: string; content?: Ref; value?: number; seq?: number };

interface Sources {
  state: State;
  saved: SavedState;
  /** By the id of the message, or by the numbers of the turn and the step, or by the id of the call. */
  messages: Map<string, Ref>;
  replies: Map<string, Ref>;
  results: Map<string, number>;
  events: Map<string, SavedEvent[]>;
  outcomes: Map<string, SavedState['journal']['records'][number]>;
  turnOfCall: Map<string | undefined, number>;
}

/** Far below the fractions that 0.2.0 itself gave to some events. */
const GAP = 2 ** -30;

export function writeLog(state: State, saved: SavedState, transcript: Message[], earlyResults: ResultBlock[]): void {
  const sources = sourcesOf(state, saved, transcript, earlyResults);
  const { log } = state;
  const add = (draft: Draft): number => {
    log.seq =
      draft.seq !== undefined && draft.seq > log.seq
        ? draft.seq
        : log.seq + Math.max(GAP, log.seq * Number.EPSILON * 2);
    log.entries.push({ ...draft, seq: log.seq } as Logged);
    return log.seq;
  };
  // A turn that was stopped in the queue is listed after the one that ran meanwhile, and has no events.
  for (const turn of saved.turnLog.turns) writeTurn(sources, turn, add);
  Object.assign(log, { seq: Math.max(Math.ceil(log.seq), saved.journal.seq), turns: saved.turnLog.count });
}

function sourcesOf(state: State, saved: SavedState, transcript: Message[], earlyResults: ResultBlock[]): Sources {
  const sources: Sources = {
    ...{
      state,
      saved,
      messages: new Map(),
      replies: new Map(),
      results: new Map(),
      events: new Map(),
      turnOfCall: new Map(),
    },
    outcomes: new Map(saved.journal.records.map((record) => [record.id, record])),
  };
  let latestTurn = 0;
  for (const [index, { messageId, turn, step }] of saved.transcript.entries.entries()) {
    const { content } = state.transcript.slots[index] as Slot;
    latestTurn = turn ?? latestTurn;
    if (turn !== undefined)
      (step ? sources.replies : sources.messages).set(`${turn} ${step ?? messageId ?? ''}`, content);
    for (const [at, block] of blocksOf(transcript[index]?.content).entries())
      if (isResult(block))
        sources.results.set(`${latestTurn} ${block.tool_use_id}`, (content as number[])[at] as number);
  }
  for (const block of earlyResults) sources.results.set(`${latestTurn} ${block.tool_use_id}`, storeBlock(state, block));
  for (const { turnId, step, line } of saved.journal.events) {
    const key = `${step} ${turnId}`;
    sources.events.set(key, [...(sources.events.get(key) ?? []), JSON.parse(line) as SavedEvent]);
  }
  for (const { number, steps } of saved.turnLog.turns)
    for (const { idempotencyKey } of steps.flatMap(({ calls }) => calls ?? []))
      sources.turnOfCall.set(idempotencyKey, number);
  return sources;
}

function writeTurn(sources: Sources, logged: LoggedTurn, add: (draft: Draft) => number): void {
  const { id, number: turn, agent, startedAt: at, compacted, origin } = logged;
  const addMessage = ({ id: messageId, hasNote, content: aside }: LoggedTurn['messages'][number]): number => {
    const isOutcome = messageId === id && origin !== 'user';
    const sent =
      sources.messages.get(`${turn} ${messageId}`) ?? (messageId === id ? sources.messages.get(`${turn} `) : undefined);
    const own = Array.isArray(sent) ? sent.slice(isOutcome ? 1 : 0, hasNote ? -1 : undefined) : sent;
    const about = {
      id: messageId,
      origin: isOutcome ? origin : 'user',
      madeIn: isOutcome ? sources.turnOfCall.get(id) : undefined,
    } as const;
    const { reuses } = sources.outcomes.get(messageId) ?? {};
    return add({ type: 'message', ...about, reuses, at, content: aside ? store(sources.state, aside) : own });
  };
  const [own = { id, beforeStep: 1 }, ...steering] = logged.messages;
  add({ type: 'turn', turn, id, message: addMessage(own), agent, at, compacted });
  const join = (upToStep: number): void => {
    while ((steering[0]?.beforeStep ?? Infinity) <= upToStep && steering[0]) {
      const message = steering.shift() as LoggedTurn['messages'][number];
      add({ type: 'joined', turn, id: message.id, message: addMessage(message), beforeStep: message.beforeStep });
    }
  };
  for (const step of logged.steps) {
    join(step.number);
    for (const draft of draftsOfStep(sources, logged, step)) add(draft);
  }
  join(Number.MAX_SAFE_INTEGER);
  const hasEvent = logged.steps.some(({ number }) =>
    sources.events.get(`${number} ${id}`)?.some(({ event }) => event.type === 'hand_off'),
  );
  if (logged.handedOffBy && !hasEvent)
    add({
      type: 'hand_off',
      turn,
      step: logged.steps.at(-1)?.number ?? 0,
      from: logged.handedOffBy,
      to: sources.saved.start.agent,
    });
  if (logged.status !== 'running') add({ type: 'end', turn, at: logged.endedAt, ...endOf(sources, logged) });
}

function endOf({ state, outcomes, replies }: Sources, logged: LoggedTurn): Ending & Pick<Draft, 'content' | 'value'> {
  const { id, number, usage, cost, error, steps: logs } = logged;
  const json = outcomes.get(id)?.outcome;
  const outcome = json ? (JSON.parse(json) as Outcome) : undefined;
  const known = outcome?.type === 'result' ? outcome.result : outcome?.failure;
  const reply = replies.get(`${number} ${logs.at(-1)?.number}`);
  const isInReply = reply !== undefined && (!known || textOf(read(state, reply)) === known.text);
  const content = isInReply ? reply : known && store(state, known.text);
  const totals = { usage, cost, steps: known?.steps ?? logs.filter(({ replied }) => replied).length, content };
  if (outcome?.type === 'failure') {
    const { code, message, requestId } = outcome.failure;
    return { ...totals, problem: { code, message, requestId } };
  }
  if (error) return { ...totals, problem: error };
  // No text has the number 0, so an outcome that 0.2.0 had forgotten stays forgotten.
  if (!outcome) return { ...totals, stopReason: 'end_turn', value: 0 };
  const { stopReason, files, citations, output } = outcome.result;
  return {
    ...totals,
    stopReason,
    files,
    cited: citations && true,
    value: output === undefined ? undefined : storeValue(state, output),
  };
}

/** From the facts, in their order. An event that the journal still has lends its position, and what the facts lack. */
function draftsOfStep(sources: Sources, { id: turnId, number: turn }: LoggedTurn, logged: LoggedStep): Draft[] {
  const { state, saved } = sources;
  const { number: step, model, request, shown, usage = {}, cost, files, context } = logged;
  const place = { turn, step };
  const events = [...(sources.events.get(`${step} ${turnId}`) ?? [])];
  const take = <Type extends JournalEvent['type']>(
    type: Type,
    id?: string,
  ): { seq?: number; event?: Extract<JournalEvent, { type: Type }> } => {
    const index = events.findIndex(
      ({ event }) => event.type === type && (id === undefined || ('id' in event && event.id === id)),
    );
    return (index < 0 ? {} : events.splice(index, 1)[0]) as never;
  };
  const facts =
    typeof request === 'object' ? { ...request, revision: saved.transcript.revision, definition: 0 } : undefined;
  const lost = request && {
    length: Infinity,
    revision: 0,
    definition: request === 'upgraded' ? -1 : 0,
    resumed: request === 'resumed' || undefined,
  };
  const drafts: Draft[] = [
    {
      type: 'request',
      ...place,
      model,
      facts: facts ?? (lost && { ...lost, length: 0 }),
      at: logged.startedAt,
      seq: take('step').seq,
    },
  ];
  for (const { type, at, reason } of logged.setbacks ?? []) {
    const { seq, event } = take(type);
    drafts.push({
      type,
      reason,
      ...(type === 'fallback' && { from: '', to: '' }),
      ...(type === 'repair' && { changes: [] }),
      ...event,
      ...place,
      at,
      seq,
    } as Draft);
  }
  if (shown)
    drafts.push({ type: 'unfinished', ...place, content: store(state, asBlocks(shown)), seq: take('reply').seq });
  if (logged.replied) {
    const content = sources.replies.get(`${turn} ${step}`) ?? [];
    const keys = logged.calls?.[0]?.idempotencyKey?.replace(/-0$/, '');
    drafts.push({
      type: 'reply',
      ...place,
      content,
      usage,
      cost,
      files,
      context,
      keys,
      at: logged.repliedAt,
      seq: take('reply').seq,
    });
    for (const { id, name: tool, input } of blocksOf(read(state, content)).filter(isCall)) {
      const {
        idempotencyKey: key = '',
        conversationId,
        endedAt,
        waits = [],
      } = logged.calls?.find((call) => call.id === id) ?? {};
      const subject = { id: key, tool, callId: id, agent: saved.start.agent, ...place };
      drafts.push({ type: 'began', ...place, id });
      if (conversationId)
        drafts.push({
          type: 'sub_agent',
          id,
          tool,
          agent: tool,
          conversationId,
          ...draftOf(state, take('sub_agent', id)),
          ...place,
        });
      for (const { for: kind, from, until } of waits) {
        const { verdict, by, reason, at, input: edited } = saved.decisions.find((each) => each.id === key) ?? {};
        const begun = {
          ...subject,
          at: from,
          value: storeValue(state, input),
          ...draftOf(state, take(kind === 'approval' ? 'approval' : 'waiting', key)),
        };
        drafts.push(
          kind === 'approval'
            ? { type: 'approval', requestedAt: from, ...begun }
            : { type: 'waiting', kind: 'external', since: from, ...begun },
        );
        if (kind === 'approval' && verdict && at) {
          const value = edited === undefined ? undefined : storeValue(state, edited);
          drafts.push({
            type: 'decision',
            ...place,
            id: key,
            tool,
            verdict,
            by,
            reason,
            at,
            value,
            seq: take('decision', key).seq,
          });
        } else if (
          kind === 'result' &&
          until &&
          events.some(({ event }) => event.type === 'settled' && event.id === key)
        )
          drafts.push({ ...draftOf(state, take('settled', key)), ...place, at: until } as Draft);
      }
      const block = sources.results.get(`${turn} ${id}`);
      if (block === undefined) continue;
      const isError = read<ResultBlock>(state, block).is_error === true;
      drafts.push({
        type: 'result',
        ...place,
        id,
        tool,
        isError,
        content: [block],
        at: endedAt,
        seq: take('result', id).seq,
      });
    }
  }
  // What is left has no facts, such as a compaction or a sub-agent's approval.
  const others = events.filter(({ event }) => !['call', 'reply', 'step', 'result'].includes(event.type));
  drafts.push(...others.map((saved) => ({ ...draftOf(state, saved), ...place }) as Draft));
  return inJournalOrder(drafts);
}

function draftOf(state: State, { seq, event }: Partial<SavedEvent>): object {
  const { input, ...rest } = { input: undefined, ...event };
  return { ...rest, seq, ...(input !== undefined && { value: storeValue(state, input) }) };
}

/** A draft with no position stays behind the one before it. */
function inJournalOrder(drafts: Draft[]): Draft[] {
  let latest = 0;
  const placed = drafts.map((draft) => ({
    draft,
    position: (latest = draft.seq ?? (draft.type === 'began' ? replyAt(drafts) : latest)),
  }));
  return placed.sort((one, other) => one.position - other.position).map(({ draft }) => draft);
}

function replyAt(drafts: Draft[]): number {
  return drafts.find(({ type }) => type === 'reply')?.seq ?? 0;
}
