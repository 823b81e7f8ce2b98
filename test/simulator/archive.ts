// Plays one workflow's archive and store, and the client that reads them.
import { check, isSame } from './world';

/** A text can go before it is witnessed. That is right only if a rewind has dropped its turn. */
const parse = (text) => (text ? JSON.parse(text.json.join('')) : 'lost');

export class Archived {
  private readonly parts = new Map<string, unknown[]>();
  /** Every entry that the state has ever had, by position, with its texts as they first were. */
  private readonly seen = new Map<number, { entry: any; texts: unknown[]; value: unknown }>();
  private head?: any;
  /** Where the log stood when it got a store. */
  private storeSince?: number;

  constructor(private readonly workflow) {}

  /** Takes note of the log as it is, before the state can let go of any. */
  witness(): void {
    const { log, texts, store } = this.workflow.state;
    for (const entry of log.entries) {
      const known = this.seen.get(entry.seq);
      if (known && (known.entry.content === entry.content || isSame(known.entry.content, entry.content)))
        known.entry = { ...entry };
      else
        this.seen.set(entry.seq, {
          entry: { ...entry },
          texts: [entry.content ?? []].flat().map((id) => texts[id]),
          value: texts[entry.value],
        });
    }
    const end = store && this.workflow.state.turn && log.entries.findLast(({ type }) => type === 'end');
    if (end?.steps > 0 && this.storeSince !== undefined && end.seq > this.storeSince && end.at)
      check(this.head?.cursor >= end.seq, 'A turn began before the last was stored', end);
    if (store) this.storeSince ??= log.seq;
  }

  writePart({ store }, lines = this.workflow.read({ name: 'part' })) {
    check(store === this.workflow.state.store?.id, 'A part went to the wrong place');
    const digest = `part${this.parts.size}`;
    this.parts.set(digest, lines);
    return { digest, pages: 1 };
  }

  writeHead(): void {
    const [first, ...entries] = this.workflow.read({ name: 'head' });
    this.head = { ...first, entries };
    const running = this.workflow.state.turn?.number ?? Infinity;
    const finished = this.said().filter(({ number }) => number < running);
    const stored = this.fold(this.entriesIn(this.head));
    check(isSame(stored, finished), 'The head has other turns than have finished', [stored, finished]);
  }

  everyEntry(): any[] {
    this.witness();
    return [...this.seen.values()].map(({ entry }) => entry);
  }

  turnView(view): any[] {
    const lines = this.workflow.read(view);
    return lines.at(-1)?.archived ? (this.run(this.search.turnLines(this.archive(), view)) ?? lines) : lines;
  }

  /** As the client's `LogReader` does it. */
  page({ after, before, limit = Infinity }: any) {
    const [{ archived, ...head }, ...entries] = this.workflow.read({ name: 'log', after, before, limit });
    if (!archived) return { ...head, entries };
    if (after !== undefined) return { ...this.run(this.search.entriesAfter(this.archive(), after)), hasMore: true };
    const { search } = this;
    const { before: given = Infinity } = archived;
    const number = typeof given === 'string' ? this.run(search.findMessage(this.archive(), given, 'turn')).turn : given;
    return { ...head, ...this.run(search.turnsBefore(this.archive(), number, limit)) };
  }

  /** As `turns()` reads them. */
  turns(limit = Infinity, before?: string): any[] {
    const { entries, hasMore } = this.page({ limit, before });
    const turns = this.fold(entries);
    check(turns.length <= limit, 'A page has too many turns');
    return hasMore && turns.length > 0 ? [...this.turns(limit, turns[0].id), ...turns] : turns;
  }

  checkAtEnd(): void {
    const { state, completion, world } = this.workflow;
    if (completion.terminated || (this.parts.size === 0 && !state.store && state.log.wholeAfter === 0)) return;
    const said = this.said();
    const compare = (turns, rule) => {
      const differs = said.findIndex((turn, index) => !isSame(turn, turns[index]));
      check(differs < 0 && turns.length === said.length, rule, [said.at(differs), turns.at(differs)]);
    };
    compare(this.turns(world.random.pick([1, 2, Infinity])), 'The pages have other turns than were said');
    if (!state.store) return;
    check(this.head?.finalState, 'It closed before it was stored');
    compare(this.fold(this.entriesIn(this.head)), 'The store has other turns than were said');
  }

  private entriesIn(head): any[] {
    const entries = [];
    for (let after = 0; after < head.cursor;) {
      const page = this.run(this.search.entriesAfter(head, after));
      entries.push(...page.entries);
      after = page.cursor;
    }
    return entries;
  }

  /** The turns, from what was witnessed alone. */
  private said(): any[] {
    this.witness();
    const entries = [...this.seen.values()].map(({ entry, texts, value }) => {
      const blocks = texts.map(parse);
      return { ...entry, content: Array.isArray(entry.content) ? blocks : blocks[0], value: value && parse(value) };
    });
    return this.fold(entries);
  }

  private fold(entries): any[] {
    const turns = new this.workflow.world.engine.Turns();
    for (const entry of entries) turns.add(entry);
    return turns.all;
  }

  private get search() {
    return this.workflow.world.engine.search;
  }

  private archive() {
    const [first, ...entries] = this.workflow.read({ name: 'archive' });
    return { ...first, entries };
  }

  run(search) {
    for (let step = search.next(); ; step = search.next(this.parts.get(step.value.digest)))
      if (step.done) return step.value;
  }
}
