// Every turn's times, usage and ending. Its words stay in the transcript, whose entries name their turn.
import type { JournalEvent, Outcome } from '../../protocol/internal/reads';
import type { LostRequest, MessageFacts, StepFacts, TurnFacts } from '../../protocol/internal/turn-facts';
import { LONGEST_ASIDE_CHARS } from '../../protocol/limits';
import { describeContent, type Content, type ReplyText } from '../../protocol/messages';
import { cutText } from '../../protocol/pages';
import type { EndedTurn } from '../../protocol/public';
import type { Incoming } from './queue';
import { noteOnTimeline } from './timeline';
import type { Entry } from './transcript';

export type LoggedTurn = TurnFacts & { number: number };

export interface SavedTurns {
  /** How many turns there have been, those that a rewind dropped included. */
  count: number;
  /** Oldest first. */
  turns: LoggedTurn[];
}

// Every rollover copies the log. Turns that are in the transcript are bounded by it, and these bound the rest.
const KEPT_TURNS_OUTSIDE_TRANSCRIPT = 1000;
const KEPT_ASIDE_CHARS = 500_000;
const LONGEST_ERROR_CHARS = 1000;

export class TurnLog {
  constructor(private readonly saved: SavedTurns) {}

  get all(): readonly Readonly<LoggedTurn>[] {
    return this.saved.turns;
  }

  /** The turn that the message began or steered. */
  of(messageId: string): Readonly<LoggedTurn> | undefined {
    return this.saved.turns.findLast(({ messages }) => messages.some(({ id }) => id === messageId));
  }

  begin({ id, origin }: Incoming, agent: string): void {
    this.saved.turns.push({
      id,
      number: ++this.saved.count,
      origin: origin ?? 'user',
      status: 'running',
      agent,
      startedAt: new Date().toISOString(),
      messages: [],
      steps: [],
      usage: {},
    });
  }

  addMessage(turnId: string, message: MessageFacts): void {
    this.find(turnId)?.messages.push(message);
  }

  noteNote(messageId: string): void {
    const message = this.message(messageId);
    if (message) message.hasNote = true;
  }

  noteStep(turnId: string, number: number, facts: Partial<StepFacts>): void {
    Object.assign(this.step(turnId, number) ?? {}, facts);
  }

  noteSubAgent(turnId: string, number: number, key: string, conversationId: string): void {
    const call = this.step(turnId, number)?.calls?.find(({ idempotencyKey }) => idempotencyKey === key);
    if (call) call.conversationId = conversationId;
  }

  noteEvent(turnId: string, event: JournalEvent): void {
    const turn = this.find(turnId);
    const step = this.step(turnId, event.step);
    if (turn && event.type === 'hand_off') turn.handedOffBy ??= event.from;
    if (step) noteOnTimeline(step, event);
  }

  /** Keeps what readers were shown of a reply that the transcript will not get. */
  keepShown(turnId: string, number: number, { text, thinking }: ReplyText): void {
    const shown = { text: cutText(text, LONGEST_ASIDE_CHARS), thinking: cutText(thinking, LONGEST_ASIDE_CHARS) };
    this.noteStep(turnId, number, { shown });
    this.trimAsides();
  }

  /** Keeps the text of a user's message that the transcript does not have as it was sent. */
  keepAside(messageId: string, content: Content): void {
    const message = this.message(messageId);
    if (!message || message.content !== undefined) return;
    const wanted = typeof content === 'string' ? content : content.slice(0, message.hasNote ? -1 : undefined);
    const turn = this.of(messageId);
    const startsWithNotice = turn?.id === messageId && turn.origin !== 'user';
    const own = startsWithNotice && typeof wanted !== 'string' ? wanted.slice(1) : wanted;
    message.content = cutText(describeContent(own), LONGEST_ASIDE_CHARS);
    this.trimAsides();
  }

  end(turnId: string, outcome: Outcome, entries: readonly Readonly<Entry>[]): void {
    const turn = this.find(turnId);
    if (!turn) return;
    Object.assign(turn, endingOf(outcome), { endedAt: new Date().toISOString() });
    if (this.saved.turns.length <= KEPT_TURNS_OUTSIDE_TRANSCRIPT) return;
    const inTranscript = new Set(entries.map((entry) => entry.turn));
    const outside = this.saved.turns.filter(({ number, status }) => !inTranscript.has(number) && status !== 'running');
    const forgotten = new Set(outside.slice(0, -KEPT_TURNS_OUTSIDE_TRANSCRIPT));
    if (forgotten.size > 0) this.saved.turns = this.saved.turns.filter((each) => !forgotten.has(each));
  }

  /** These messages have left the transcript to make room. */
  markCompacted(dropped: readonly Pick<Entry, 'turn' | 'step'>[]): void {
    const byNumber = new Map(this.saved.turns.map((turn) => [turn.number, turn]));
    const steps = new Set(dropped.map(({ turn, step }) => `${turn} ${step}`));
    for (const number of new Set(dropped.map((item) => item.turn))) {
      const turn = byNumber.get(number ?? 0);
      if (!turn) continue;
      turn.compacted = true;
      turn.steps = turn.steps.filter((step) => !steps.has(`${number} ${step.number}`));
    }
  }

  /** The requests that held more than `length` messages can no longer be built again. */
  loseRequests(why: LostRequest, length = -1): void {
    for (const step of this.saved.turns.flatMap(({ steps }) => steps))
      if (typeof step.request === 'object' && step.request.length > length) step.request = why;
  }

  /** Drops the turn with that number, and all later ones. */
  dropFrom(number: number): void {
    this.saved.turns = this.saved.turns.filter((turn) => turn.number < number);
  }

  private find(turnId: string): LoggedTurn | undefined {
    return this.saved.turns.findLast(({ id }) => id === turnId);
  }

  private message(messageId: string): MessageFacts | undefined {
    return this.of(messageId)?.messages.find(({ id }) => id === messageId);
  }

  private step(turnId: string, number: number): StepFacts | undefined {
    const steps = this.find(turnId)?.steps;
    if (!steps || number < 1) return undefined;
    if ((steps.at(-1)?.number ?? 0) < number) steps.push({ number, startedAt: new Date().toISOString() });
    return steps.findLast((step) => step.number === number);
  }

  private trimAsides(): void {
    let chars = 0;
    for (const turn of this.saved.turns.toReversed()) {
      const before = chars;
      for (const { content } of turn.messages) chars += content?.length ?? 0;
      for (const { shown } of turn.steps) chars += shown ? shown.text.length + shown.thinking.length : 0;
      if (chars === before || before === 0 || chars <= KEPT_ASIDE_CHARS) continue;
      for (const message of turn.messages) message.content &&= '';
      for (const step of turn.steps) delete step.shown;
      turn.compacted = true;
    }
  }
}

export function endingOf(outcome: Outcome): Pick<EndedTurn, 'status' | 'usage' | 'cost' | 'error'> {
  if (outcome.type === 'result') return { status: 'done', usage: outcome.result.usage, cost: outcome.result.cost };
  const { code, message, requestId, usage, cost } = outcome.failure;
  const error = { code, message: cutText(message, LONGEST_ERROR_CHARS), requestId };
  return { status: code === 'stopped' ? 'stopped' : 'failed', usage, cost, error };
}
