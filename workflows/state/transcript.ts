import type { AskRequest } from '../../protocol/internal/activities';
import { byteLength, jsonBytes } from '../../protocol/limits';
import {
  blocksOf,
  estimateTokens,
  isResult,
  isThinking,
  openServerCalls,
  type Message,
  type ResultBlock,
} from '../../protocol/messages';
import { fromCompact, toCompact, type CompactText } from './compact-text';

/** A message, with what the workflow knows about it. */
export interface Item {
  message: Message;
  /** Set on what a user sent. */
  messageId?: string;
  /** The number of its turn. Results and notices have none. */
  turn?: number;
  /** Set on Claude's replies. */
  step?: number;
  /** The API has not yet accepted a request that held it. */
  fresh?: boolean;
  /** `onMessage` has passed it, or it is not a user's and needs no check. */
  checked?: true;
  /** Set only by 0.1.0's repair: the message before a guess, kept until the API shows whether the guess was right. */
  original?: Message;
}

/** What is known of a message without parsing it. */
export interface Entry extends Omit<Item, 'message'> {
  role: Message['role'];
  bytes: number;
  tokens: number;
  /** Belongs with the message before it: results, or the rest of a server tool's work. */
  attached?: true;
  /** Holds the API's own summary of all that came before. */
  summarizes?: true;
}

/** A call's result, and the mark under which a worker has its content. */
export interface CallResult {
  block: ResultBlock;
  mark?: string;
}

export interface SavedTranscript {
  /** A worker may have the definition and the first `length` messages cached under `id`. */
  mark?: { id: string; length: number; results?: { outline: Message; cached: AskRequest['cached'] } };
  /** What the API counted for the first `length` messages. */
  measured?: { tokens: number; length: number };
  entries: Entry[];
  revision: number;
  serverCalls: string[];
  /** How often in a row this transcript has failed a turn. The more often, the more a repair may give up. */
  rejections: number;
}

/** Whatever relies on the messages must hear when they change. */
export interface RewriteListener {
  loseRequests(why: 'rewritten', unchanged: number): void;
  keepAside(messageId: string, content: Message['content']): void;
}

/** Messages up to this size go along with the request: recording them twice is cheaper than a query. */
export const MAX_ADDED_BYTES = 4096;

/** The messages that Claude is sent. Each is kept as JSON, since queries and rollovers read them in that form. */
export class Transcript {
  private json: CompactText[];
  private totalBytes: number;

  constructor(
    private readonly state: SavedTranscript,
    lines: string[],
    private readonly turnLog?: RewriteListener,
  ) {
    this.json = lines.map(toCompact);
    this.totalBytes = this.entries.reduce((sum, entry) => sum + entry.bytes, 0);
  }

  get bytes(): number {
    return this.totalBytes;
  }

  get entries(): readonly Readonly<Entry>[] {
    return this.state.entries;
  }

  get revision(): number {
    return this.state.revision;
  }

  /** Server tool calls that have no result yet. Nothing but results may follow them. */
  get serverCalls(): readonly string[] {
    return this.state.serverCalls;
  }

  /** The size of the next request in tokens: the API's last count, and an estimate of what came since. */
  get tokens(): number {
    return this.unmeasured.reduce((sum, entry) => sum + entry.tokens, this.state.measured?.tokens ?? 0);
  }

  get tokenCounts(): NonNullable<AskRequest['tokens']> {
    const counted = this.state.measured?.tokens ?? 0;
    return { counted, added: this.tokens - counted };
  }

  get rejections(): number {
    return this.state.rejections;
  }

  get hasUnansweredResults(): boolean {
    return this.entries.some(({ fresh, attached }) => fresh && attached);
  }

  get unmeasured(): readonly Readonly<Entry>[] {
    return this.entries.slice(this.state.measured?.length);
  }

  lines(from = 0, to?: number): string[] {
    return this.json.slice(from, to).map(fromCompact);
  }

  at(index: number): Message {
    return JSON.parse(fromCompact(this.json.at(index) as CompactText)) as Message;
  }

  /** The index of the first user's message that neither `onMessage` nor Claude has had, or -1. */
  get firstUnchecked(): number {
    return this.entries.findIndex(isUnchecked);
  }

  /** No request has held this message under the present definition, so no worker's cache goes stale. */
  markChecked(index: number, content?: Message['content']): void {
    const entry = this.state.entries[index] as Entry;
    entry.checked = true;
    if (content === undefined) return;
    const json = JSON.stringify({ role: 'user', content } satisfies Message);
    this.totalBytes += byteLength(json) - entry.bytes;
    Object.assign(entry, { bytes: byteLength(json), tokens: estimateTokens(content) });
    this.json[index] = toCompact(json);
  }

  append({ message, messageId, turn, step, fresh, checked, original }: Item): void {
    const blocks = blocksOf(message.content);
    const json = JSON.stringify(message);
    const entry: Entry = {
      role: message.role,
      bytes: byteLength(json),
      tokens: estimateTokens(blocks),
      messageId,
      turn,
      step,
      fresh,
      checked,
      original,
    };
    if (blocks.some(isResult) || this.serverCalls.length > 0) entry.attached = true;
    if (message.role === 'assistant' && blocks.some((block) => block.type === 'compaction' && block.content))
      entry.summarizes = true;
    this.json.push(toCompact(json));
    this.state.entries.push(entry);
    this.state.serverCalls = openServerCalls(this.serverCalls, blocks);
    this.totalBytes += entry.bytes;
  }

  /** Adds a reply. Since there is one, the API has accepted every message before it. */
  appendReply(content: Message['content'], mark: string, tokens?: number, place?: Pick<Item, 'turn' | 'step'>): void {
    const { entries } = this.state;
    for (let index = entries.length - 1; entries[index]?.fresh; index--) delete entries[index]?.fresh;
    if (this.state.rejections > 0) for (const entry of entries) delete entry.original;
    if (content.length > 0) this.append({ message: { role: 'assistant', content }, ...place });
    this.state.mark = { id: mark, length: entries.length };
    if (tokens !== undefined) this.state.measured = { tokens, length: entries.length };
    this.state.rejections = 0;
  }

  /** Answers the last reply's calls. A result that a worker has cached need not be recorded again. */
  appendResults(results: CallResult[]): void {
    this.append({ message: { role: 'user', content: results.map(({ block }) => block) }, fresh: true });
    const marks = results.flatMap(({ block, mark }) => (mark === undefined ? [] : [[block.tool_use_id, mark]]));
    const content = results.map(({ block, mark }) => (mark === undefined ? block : { ...block, content: '' }));
    if (!this.state.mark || marks.length === 0 || jsonBytes(content) > MAX_ADDED_BYTES) return;
    this.state.mark.results = { outline: { role: 'user', content }, cached: Object.fromEntries(marks) };
  }

  /** Returns the new count. */
  countRejection(): number {
    return ++this.state.rejections;
  }

  /** A new definition was cached under `mark`, with no messages. */
  restartAt(mark: string): void {
    this.state.mark = { id: mark, length: 0 };
  }

  /** What a request must carry so that a worker with a warm cache needs no query. */
  sinceMark(): Pick<AskRequest, 'mark' | 'added' | 'cached'> {
    const { mark } = this.state;
    if (!mark) return {};
    const { id, length, results } = mark;
    const from = results ? length + 1 : length;
    if (this.entries.slice(from).reduce((sum, entry) => sum + entry.bytes, 0) > MAX_ADDED_BYTES) return { mark: id };
    const rest = this.lines(from).map((line) => JSON.parse(line) as Message);
    return { mark: id, added: results ? [results.outline, ...rest] : rest, cached: results?.cached };
  }

  items(): Item[] {
    return this.entries.map(({ messageId, turn, step, fresh, checked, original }, index) => ({
      message: this.at(index),
      messageId,
      turn,
      step,
      fresh,
      checked,
      original,
    }));
  }

  /**
   * Replaces the messages with what `edit` returns, and says whether that changed anything. A thinking
   * block's signature covers all that came before it, so thinking is dropped from the first change on.
   * Readers go on seeing a user's message that is changed or removed, unless the edit `discards` what it removes.
   */
  rewrite(edit: (items: Item[]) => Item[], { discards = false } = {}): boolean {
    const before = this.items();
    const after = edit(before);
    const changed = after.findIndex((item, index) => item !== before[index]);
    if (changed < 0 && after.length === before.length) return false;

    this.turnLog?.loseRequests('rewritten', changed < 0 ? after.length : changed);
    const unchanged = new Set(after.map(({ message }) => message));
    for (const { message, messageId } of discards ? [] : before)
      if (messageId !== undefined && !unchanged.has(message)) this.turnLog?.keepAside(messageId, message.content);

    const emptied = { entries: [], serverCalls: [], mark: undefined, measured: undefined };
    Object.assign(this.state, emptied, { revision: this.revision + 1 });
    this.json = [];
    this.totalBytes = 0;
    for (const [index, item] of after.entries()) {
      const kept = changed >= 0 && index >= changed ? withoutThinking(item) : item;
      if (kept.message.content.length > 0) this.append(kept);
    }
    return true;
  }

  dropThinking(): boolean {
    return this.rewrite((items) => items.map(withoutThinking));
  }
}

export function isUnchecked({ messageId, fresh, checked }: Omit<Item, 'message'>): boolean {
  return messageId !== undefined && fresh === true && !checked;
}

function withoutThinking(item: Item): Item {
  const blocks = blocksOf(item.message.content);
  if (!blocks.some(isThinking)) return item;
  return { ...item, message: { ...item.message, content: blocks.filter((block) => !isThinking(block)) } };
}
