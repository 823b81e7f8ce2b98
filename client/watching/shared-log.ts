// Reads a conversation's log once for all of its followers in one `AgentClient`.
import { AgentError } from '../../protocol/agent-error';
import { Turns } from '../../protocol/fold';
import type { Entry } from '../../protocol/log';
import { isOpen, type ConversationWorkflow, type Description } from '../conversation-workflow';
import { readLogPage, type LogPage } from '../turns';
import { Deadline } from '../waiting';
import { hasSeen, type Commit } from './commits';
import { staleCursor } from './cursor';

/** Beyond this, the oldest pages go. A follower that still needs one reads it again. */
const KEPT_CHARS = 16_000_000;

export class SharedLog {
  /** Has no timeout, and ends when the last follower leaves. */
  readonly deadline = new Deadline('the conversation');
  followers = 0;
  /** In the order in which they were read. One with no `after` has the latest `limit` turns. */
  private kept: { page: LogPage; after?: number; limit?: number }[] = [];
  /** The latest read that reached the log's end, and what was known before it. */
  private end?: Pick<LogPage, 'cursor' | 'at'> & { known: Description };
  private queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly workflow: ConversationWorkflow) {}

  /** Some of the entries that follow a position. There are none once the reader has all of this commit. */
  after(seq: number, commit: Commit): Promise<LogPage | undefined> {
    return this.oneAtATime(async () => {
      const kept = this.kept.find(({ after = Infinity, page }) => after <= seq && seq < page.cursor)?.page;
      if (kept) return { ...kept, entries: kept.entries.filter((entry) => entry.seq > seq) };
      if (this.end?.cursor === seq && this.covers(commit)) return undefined;

      const page = await readLogPage(this.workflow, this.deadline, { after: seq }, commit.description);
      if (page && page.cursor < seq) {
        this.kept = [];
        throw staleCursor();
      }
      if (page && !page.hasMore) this.reachedEnd(page, commit);
      if (!page || page.cursor === seq) return undefined;
      // What is left of the latest turns may be fewer than their limit.
      if (page.entries.some(({ type }) => type === 'rewind'))
        this.kept = this.kept.filter(({ limit, page: { hasMore } }) => !(limit && hasMore));
      this.keep({ page, after: seq });
      return page;
    });
  }

  /** The entries of at least `limit` turns, and of all that have yet to end. They may be from before this commit. */
  latest(limit: number, commit: Commit): Promise<LogPage | undefined> {
    return this.oneAtATime(async () => {
      const kept = this.kept.find((each) => each.limit && (each.limit >= limit || !each.page.hasMore))?.page;
      if (kept) return kept;
      const page = await this.readLatest(limit, commit);
      if (page) this.reachedEnd(page, commit);
      if (page) this.keep({ page, limit });
      return page;
    });
  }

  private async readLatest(limit: number, commit: Commit): Promise<LogPage | undefined> {
    const read = (count: number, before?: string): Promise<LogPage | undefined> =>
      readLogPage(this.workflow, this.deadline, { limit: count, before }, before ? undefined : commit.description);
    let page = await read(limit);
    while (page?.hasMore) {
      const { cursor, running, entries, chars } = page;
      const turns = new Turns();
      for (const entry of entries) turns.add(entry);
      const { all } = turns;
      const hasUnended = running ? turns.get(running.turn) : all[0]?.number;
      if (hasUnended && all.length >= limit) break;
      try {
        const earlier = await read(Math.max(limit - all.length, all.length), all[0]?.id);
        const merged = [...(earlier?.entries ?? []).filter(({ seq }) => seq <= cursor), ...entries];
        page = earlier && { ...page, entries: inOrder(merged), hasMore: earlier.hasMore, chars: chars + earlier.chars };
      } catch (error) {
        // The turn from which we read back has been dropped meanwhile.
        if (!(error instanceof AgentError && error.code === 'not_found')) throw error;
        page = await read(limit);
      }
    }
    return page;
  }

  private reachedEnd({ cursor, at }: LogPage, { description }: Commit): void {
    this.end = { cursor, at, known: description };
  }

  private covers(commit: Commit): boolean {
    const { known, at } = this.end ?? {};
    const { description } = commit;
    const isNoNewer =
      known?.runId === description.runId &&
      known.historyLength >= description.historyLength &&
      (isOpen(description) || !isOpen(known));
    return isNoNewer || hasSeen(at, commit);
  }

  private keep(read: SharedLog['kept'][number]): void {
    let chars = this.kept.reduce((sum, { page }) => sum + page.chars, read.page.chars);
    while (chars > KEPT_CHARS && this.kept.length > 0) chars -= this.kept.shift()?.page.chars ?? 0;
    this.kept.push(read);
  }

  /** Followers who want the same page ask at the same moment. All but the first then find it kept. */
  private oneAtATime<T>(read: () => Promise<T>): Promise<T> {
    const result = this.queue.then(read);
    this.queue = result.then(
      () => undefined,
      () => undefined,
    );
    return result;
  }
}

function inOrder(entries: Entry[]): Entry[] {
  return [...new Map(entries.map((entry) => [entry.seq, entry])).values()].sort((one, other) => one.seq - other.seq);
}
