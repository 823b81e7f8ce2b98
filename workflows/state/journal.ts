import type { JournalEvent, Outcome, TurnLine } from '../../protocol/internal/reads';
import type { Lines } from '../../protocol/pages';
import type { Problem } from '../../protocol/public';

export interface MessageRecord {
  id: string;
  /** The turn that this message steered. */
  joined?: string;
  /** JSON, or `null` once it is too old to keep. */
  outcome?: string | null;
  /** A rewind has dropped the message, so its id can be sent again. */
  freed?: true;
  reuses?: number;
}

interface Logged {
  turnId: string;
  step: number;
  seq: number;
  line: string;
  /** See `logSubAgent`. */
  aside?: true;
}

export interface SavedJournal {
  seq: number;
  /** Oldest first, as are the other lists. */
  records: MessageRecord[];
  /** The ids whose outcomes are still kept. */
  settled: string[];
  events: Logged[];
}

// Every rollover copies the journal, so each list has a limit, past which its oldest items are dropped.
const KEPT_IDS = 10_000;
const KEPT_OUTCOME_CHARS = 2_000_000;
const KEPT_EVENT_CHARS = 500_000;
/** Small enough for all the sub-agents that one reply can start. */
const ASIDE_SEQ = 2 ** -16;

/** What readers see: each message's outcome and each turn's events. Queries serve it, so it adds no history. */
export class Journal {
  private readonly byId: Map<string, MessageRecord>;
  private outcomeChars = 0;
  private eventChars = 0;

  constructor(
    private readonly saved: SavedJournal,
    private readonly logged?: (turnId: string, event: JournalEvent) => void,
  ) {
    this.byId = new Map(saved.records.map((record) => [record.id, record]));
    for (const { outcome } of saved.records) this.outcomeChars += outcome?.length ?? 0;
    for (const logged of saved.events) this.eventChars += charsOf(logged);
  }

  knows(id: string): boolean {
    return this.byId.has(id) && !this.byId.get(id)?.freed;
  }

  /** Readers still get its events and its outcome, until the id is sent again. */
  free(id: string): void {
    const record = this.byId.get(id);
    if (record) record.freed = true;
  }

  open(id: string): void {
    const earlier = this.byId.get(id);
    if (earlier) this.erase(earlier);
    this.put(earlier ? { id, reuses: (earlier.reuses ?? 0) + 1 } : { id });
    const { records } = this.saved;
    if (records.length <= KEPT_IDS) return;
    const oldestEnded = records.findIndex((record) => this.outcomeJson(record) !== undefined);
    if (oldestEnded < 0) return;
    const [dropped] = records.splice(oldestEnded, 1) as [MessageRecord];
    this.outcomeChars -= dropped.outcome?.length ?? 0;
    this.byId.delete(dropped.id);
  }

  join(id: string, turnId: string): void {
    this.put({ id, joined: turnId });
  }

  settle(id: string, outcome: Outcome): void {
    const { settled } = this.saved;
    const json = JSON.stringify(outcome);
    // Neither this outcome nor the one before it counts toward the limit. Otherwise one huge answer
    // would push out the outcomes around it before anyone had read them.
    const previousChars = (): number => this.byId.get(settled.at(-1) ?? '')?.outcome?.length ?? 0;
    while (this.outcomeChars > KEPT_OUTCOME_CHARS + previousChars() || settled.length > KEPT_IDS) {
      const oldest = this.byId.get(settled.shift() as string);
      this.outcomeChars -= oldest?.outcome?.length ?? 0;
      if (oldest?.outcome) oldest.outcome = null;
    }
    this.put({ id, outcome: json });
    settled.push(id);
    this.outcomeChars += json.length;
  }

  /** Settles a message that Claude will never answer. */
  failMessage(id: string, problem: Problem): void {
    this.settle(id, unanswered(problem));
  }

  outcomeOf(id: string): Outcome | undefined {
    const json = this.byId.get(id)?.outcome;
    return json ? (JSON.parse(json) as Outcome) : undefined;
  }

  nextSeq(): number {
    return ++this.saved.seq;
  }

  log(turnId: string, event: JournalEvent): void {
    const { events } = this.saved;
    const seq = this.nextSeq();
    const line = JSON.stringify({ type: 'event', seq, event } satisfies TurnLine);
    events.push({ turnId, step: event.step, seq, line });
    this.eventChars += line.length;
    this.logged?.(turnId, event);
    // The last two steps always stay, so that a reader who keeps up misses nothing.
    const isRecent = (logged: Logged): boolean => logged.turnId === turnId && logged.step >= event.step - 1;
    while (this.eventChars > KEPT_EVENT_CHARS && !isRecent(events[0] as Logged)) {
      this.eventChars -= charsOf(events.shift() as Logged);
    }
  }

  /**
   * 0.1.0 ran sub-agents without this event, and replaying its histories needs the exact size that its journal had. So
   * this one takes a place between two sequence numbers, and does not count toward the limit.
   */
  logSubAgent(turnId: string, event: Extract<JournalEvent, { type: 'sub_agent' }>): void {
    const { events } = this.saved;
    const seq = Math.max(this.saved.seq, events.at(-1)?.seq ?? 0) + ASIDE_SEQ;
    const line = JSON.stringify({ type: 'event', seq, event } satisfies TurnLine);
    events.push({ turnId, step: event.step, seq, line, aside: true });
  }

  /** The `turn` view. Without `eventsAfter` it has no events. */
  view(id: string, eventsAfter = Infinity, withSubAgents = false): Lines {
    const record = this.byId.get(id);
    if (!record) return { lines: [], version: 0 };
    const turnId = record.joined ?? id;
    const outcome = this.outcomeJson(record);
    const events = this.saved.events.filter(
      (logged) => logged.seq > eventsAfter && logged.turnId === turnId && (withSubAgents || !logged.aside),
    );
    const { freed, reuses } = record;
    const lines = [
      JSON.stringify({ type: 'turn', turnId, freed, reuses } satisfies TurnLine),
      ...events.map(({ line }) => line),
    ];
    if (outcome !== undefined) lines.push(outcome ?? JSON.stringify({ type: 'forgotten' } satisfies TurnLine));
    return { lines, version: events[0]?.seq ?? 0 };
  }

  private erase(record: MessageRecord): void {
    const { saved } = this;
    this.byId.delete(record.id);
    this.outcomeChars -= record.outcome?.length ?? 0;
    saved.records = saved.records.filter((each) => each !== record);
    saved.settled = saved.settled.filter((id) => id !== record.id);
    saved.events = saved.events.filter(({ turnId }) => turnId !== record.id);
    this.eventChars = saved.events.reduce((sum, logged) => sum + charsOf(logged), 0);
  }

  /** A record that is replaced keeps its place in the order. */
  private put(record: MessageRecord): void {
    const existing = this.byId.get(record.id);
    if (existing) return void Object.assign(existing, { joined: undefined, outcome: undefined }, record);
    this.byId.set(record.id, record);
    this.saved.records.push(record);
  }

  /** A steering message shares the outcome of the turn that it joined. */
  private outcomeJson({ joined, outcome }: MessageRecord): MessageRecord['outcome'] {
    if (joined === undefined) return outcome;
    return this.byId.has(joined) ? this.byId.get(joined)?.outcome : null;
  }
}

function charsOf({ line, aside }: Logged): number {
  return aside ? 0 : line.length;
}

export function unanswered(problem: Problem): Outcome {
  return { type: 'failure', failure: { ...problem, text: '', usage: {}, steps: 0 } };
}
