// Keeps a page up to date with one conversation: its state and latest turns after each change, and live text between.
import { EventEmitter, on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { AgentError } from '../client';
import type { Conversation, ConversationState, TurnEvent, TurnRecord } from '../client';
import type { ConsoleOptions } from './options';

export type News =
  /** If the page has the first of `turns`, they replace it and all later ones. Otherwise they replace all. */
  | { type: 'turns'; state: ConversationState; turns: TurnRecord[]; hasEarlier: boolean }
  /** The events of this turn follow, from its start. */
  | { type: 'following'; turnId: string }
  | { type: 'event'; event: TurnEvent }
  | { type: 'away'; who?: 'temporal' | 'worker' };

/** How many turns to read, until they reach back to one that the page has. */
const READ_SIZES = [1, 3, 20];
/** A read that takes this long goes on, but the page is told that nobody is answering. */
const PATIENCE_MS = 4000;
/** A retry or a lost worker writes no history, so a conversation that runs is checked for them this often. */
const RUNNING_CHECK_MS = 5000;
const SHORTEST_PAUSE_MS = 50;

export async function* followConversation(
  chat: Conversation,
  options: ConsoleOptions,
  signal: AbortSignal,
): AsyncGenerator<News> {
  const ended = new AbortController();
  const follower = new Follower(chat, options, AbortSignal.any([signal, ended.signal]));
  const news = on(follower.news, 'news', { signal }) as AsyncIterable<[News]>;
  follower.start();
  try {
    for await (const [each] of news) yield each;
  } finally {
    ended.abort();
  }
}

class Follower {
  readonly news = new EventEmitter();
  /** The numbers of the turns that the page has been sent. */
  private readonly sent = new Set<number>();
  private followed?: { number?: number; stop: AbortController };
  private isStale = false;
  /** What the page was last told about retries, if that read found a worker. */
  private retries?: string;
  private wake = (): void => {};

  constructor(
    private readonly chat: Conversation,
    private readonly options: ConsoleOptions,
    private readonly signal: AbortSignal,
  ) {}

  start(): void {
    this.signal.addEventListener('abort', () => {
      this.followed?.stop.abort();
      this.wake();
    });
    this.watchChanges().catch(this.fail);
    this.readAfterEachChange().catch(this.fail);
  }

  private async watchChanges(): Promise<void> {
    for await (const _ of this.chat.changes({ signal: this.signal })) {
      this.isStale = true;
      this.wake();
    }
  }

  private async readAfterEachChange(): Promise<void> {
    const { signal } = this;
    while (!signal.aborted) {
      this.isStale = false;
      const began = performance.now();
      const isAtRest = await this.readOrSayWhoIsAway();
      // The pause keeps a quick agent's worker from spending its time on our queries.
      await sleep(Math.min(Math.max(performance.now() - began, SHORTEST_PAUSE_MS), 1000), undefined, { signal });
      while (!this.isStale && !signal.aborted) {
        await new Promise<void>((resolve) => {
          this.wake = resolve;
          if (!isAtRest) setTimeout(resolve, RUNNING_CHECK_MS).unref();
        });
        if (this.isStale || signal.aborted || !(await this.runsAsBefore())) break;
      }
    }
  }

  /** It makes no query, so a tool or a batch that takes an hour costs the worker nothing. */
  private async runsAsBefore(): Promise<boolean> {
    if (this.retries === undefined || !this.followed) return false;
    const retrying = this.chat.retrying({ signal: this.signal, timeout: PATIENCE_MS }).catch(() => undefined);
    const [who, retries] = await Promise.all([this.whoIsAway(), retrying]);
    return !who && JSON.stringify(retries) === this.retries;
  }

  /** Says whether only a change can bring news. */
  private async readOrSayWhoIsAway(): Promise<boolean> {
    let isOver = false;
    this.retries = undefined;
    const tellWho = async (): Promise<void> => {
      const who = (await this.whoIsAway()) ?? 'worker';
      if (!isOver) this.tell({ type: 'away', who });
    };
    const late = setTimeout(() => void tellWho().catch(this.fail), PATIENCE_MS);
    try {
      const [before, { status, retrying = [] }] = await Promise.all([this.whoIsAway(), this.read()]);
      // A worker with no activities can answer for a turn that it cannot run. Or a real one came back meanwhile.
      const who = before && status === 'running' ? await this.whoIsAway() : undefined;
      this.tell({ type: 'away', who });
      if (!who) this.retries = JSON.stringify(retrying);
      return status !== 'running';
    } catch (error) {
      if (!isOutage(error)) throw error;
      return false;
    } finally {
      isOver = true;
      clearTimeout(late);
    }
  }

  private async whoIsAway(): Promise<'temporal' | 'worker' | undefined> {
    try {
      return (await this.options.hasWorker(this.chat.id)) ? undefined : 'worker';
    } catch (error) {
      if (isOutage(error)) return 'temporal';
      throw error;
    }
  }

  private async read(): Promise<ConversationState> {
    const { chat, signal, sent } = this;
    const state = await chat.state({ signal });
    let [turns, hasEarlier] = [[] as TurnRecord[], false];
    for (const size of sent.size > 0 ? READ_SIZES : READ_SIZES.slice(-1)) {
      const limit = size + state.queued;
      turns = await chat.turns({ limit, signal, timeout: '1m' });
      hasEarlier = turns.length === limit && turns[0]?.number !== 1;
      if (!hasEarlier || sent.has(turns[0]?.number ?? 0)) break;
    }
    if (!sent.has(turns[0]?.number ?? 0)) sent.clear();
    for (const { number } of turns) if (number !== undefined) sent.add(number);
    this.tell({ type: 'turns', state, turns, hasEarlier });
    this.follow(turns.find(({ status }) => status === 'running'));
    return state;
  }

  private follow(turn: TurnRecord | undefined): void {
    if (turn?.number === this.followed?.number || this.signal.aborted) return;
    this.followed?.stop.abort();
    this.followed = undefined;
    if (!turn) return;
    const followed = (this.followed = { number: turn.number, stop: new AbortController() });
    this.tell({ type: 'following', turnId: turn.id });
    const forward = async (): Promise<void> => {
      for await (const event of this.chat.turn(turn.id).events({ subAgents: true, signal: followed.stop.signal }))
        if (this.followed === followed) this.tell({ type: 'event', event });
    };
    // The text still comes with each stored reply, and the next read follows the turn again.
    forward().catch(() => {
      if (this.followed === followed) this.followed = undefined;
    });
  }

  private tell(news: News): void {
    this.news.emit('news', news);
  }

  private readonly fail = (error: unknown): void => {
    if (this.news.listenerCount('error') > 0) this.news.emit('error', error);
  };
}

function isOutage(error: unknown): boolean {
  return error instanceof AgentError && error.code === 'timeout';
}
