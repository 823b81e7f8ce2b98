import type { JournalEvent, Outcome, TurnLine } from '../../protocol/internal/reads';

interface MessageRecord {
  /** The turn that this message steered. */
  joined?: string;
  /** JSON, or `null` once it is too old to keep. */
  outcome?: string | null;
}

interface Logged {
  turnId: string;
  step: number;
  seq: number;
  line: string;
}

export interface SavedJournal {
  seq: number;
  records: [string, MessageRecord][];
  settled: string[];
  events: Logged[];
}

// Every rollover carries the journal, so the oldest of each kind gives way.
const KEPT_IDS = 10_000;
const KEPT_OUTCOME_CHARS = 2_000_000;
const KEPT_EVENT_CHARS = 500_000;

/** What readers see: each message's outcome and each turn's events. Queries serve it, so it adds no history. */
export class Journal {
  private seq: number;
  private readonly records: Map<string, MessageRecord>;
  /** The ids whose outcomes are still kept, oldest first. */
  private readonly settled: string[];
  private readonly events: Logged[];
  private outcomeChars = 0;
  private eventChars = 0;

  constructor(saved: SavedJournal = { seq: 0, records: [], settled: [], events: [] }) {
    this.seq = saved.seq;
    this.records = new Map(saved.records);
    this.settled = saved.settled;
    this.events = saved.events;
    for (const { outcome } of this.records.values()) this.outcomeChars += outcome?.length ?? 0;
    for (const { line } of this.events) this.eventChars += line.length;
  }

  knows(id: string): boolean {
    return this.records.has(id);
  }

  open(id: string): void {
    this.records.set(id, {});
    if (this.records.size <= KEPT_IDS) return;
    for (const [oldId, record] of this.records) {
      if (this.resolve(record).outcome === undefined) continue;
      this.outcomeChars -= record.outcome?.length ?? 0;
      this.records.delete(oldId);
      return;
    }
  }

  join(id: string, turnId: string): void {
    this.records.set(id, { joined: turnId });
  }

  settle(id: string, outcome: Outcome): void {
    const json = JSON.stringify(outcome);
    // Room is made first and not for this outcome, so that one huge answer does not evict its neighbours unread.
    while (
      this.outcomeChars > KEPT_OUTCOME_CHARS + (this.newestOutcome()?.length ?? 0) ||
      this.settled.length > KEPT_IDS
    ) {
      const oldest = this.records.get(this.settled.shift() as string);
      this.outcomeChars -= oldest?.outcome?.length ?? 0;
      if (oldest?.outcome) oldest.outcome = null;
    }
    this.records.set(id, { outcome: json });
    this.settled.push(id);
    this.outcomeChars += json.length;
  }

  outcomeOf(id: string): Outcome | undefined {
    const json = this.records.get(id)?.outcome;
    return json ? (JSON.parse(json) as Outcome) : undefined;
  }

  nextSeq(): number {
    return ++this.seq;
  }

  log(turnId: string, event: JournalEvent): void {
    const seq = this.nextSeq();
    const line = JSON.stringify({ type: 'event', seq, event } satisfies TurnLine);
    this.events.push({ turnId, step: event.step, seq, line });
    this.eventChars += line.length;
    // The last two steps always stay, so that a reader who keeps up misses nothing.
    const isRecent = (logged: Logged): boolean => logged.turnId === turnId && logged.step >= event.step - 1;
    while (this.eventChars > KEPT_EVENT_CHARS && !isRecent(this.events[0] as Logged)) {
      this.eventChars -= (this.events.shift() as Logged).line.length;
    }
  }

  /** The `turn` view. Without `eventsAfter` it has no events. */
  view(id: string, eventsAfter = Infinity): { lines: string[]; version: number } {
    const record = this.records.get(id);
    if (!record) return { lines: [], version: 0 };
    const turnId = record.joined ?? id;
    const { outcome } = this.resolve(record);
    const events = this.events.filter((logged) => logged.seq > eventsAfter && logged.turnId === turnId);
    const lines = [JSON.stringify({ type: 'turn', turnId } satisfies TurnLine), ...events.map(({ line }) => line)];
    if (outcome !== undefined) lines.push(outcome ?? JSON.stringify({ type: 'forgotten' } satisfies TurnLine));
    return { lines, version: events[0]?.seq ?? 0 };
  }

  save(): SavedJournal {
    return { seq: this.seq, records: [...this.records], settled: this.settled, events: this.events };
  }

  private resolve(record: MessageRecord): MessageRecord {
    return record.joined === undefined ? record : (this.records.get(record.joined) ?? { outcome: null });
  }

  private newestOutcome(): string | null | undefined {
    return this.records.get(this.settled.at(-1) ?? '')?.outcome;
  }
}
