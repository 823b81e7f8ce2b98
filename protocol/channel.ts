/**
 * Keyed streams that carry live text from workers to readers, and a stop from one worker to another. Temporal stays
 * the only store, so a channel may lose entries or be down: text is then late, and nothing else changes.
 */
export interface Channel {
  /** Adds an entry to a stream, or rejects soon. The stream must expire by itself, some minutes after its last entry. */
  append(key: string, entry: string): Promise<void>;
  /**
   * Yields a stream's entries in order, from its start or from `after`, and then each new one until `signal` aborts.
   * The stream need not exist yet. If this throws or ends early, the caller reads again from the last position.
   */
  read(key: string, options: { after?: string; signal: AbortSignal }): AsyncIterable<ChannelEntry>;
}

export interface ChannelEntry {
  /** Any text that `read` understands as `after`. */
  position: string;
  entry: string;
}
