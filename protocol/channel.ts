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
  read(
    key: string,
    options: {
      /** The `position` of the last entry that was read. Default: the stream's start. */
      after?: string;
      /** Ends the read. */
      signal: AbortSignal;
    },
  ): AsyncIterable<ChannelEntry>;
  /** Removes those of these streams that exist. Without it, a deleted conversation's streams stay until they expire. */
  delete?(keys: string[]): Promise<void>;
}

export interface ChannelEntry {
  /** Any text that `read` understands as `after`. */
  position: string;
  entry: string;
}

/** A wrong value would otherwise pass for a channel that is always down. */
export interface Run {
  namespace: string;
  workflowId: string;
  runId: string;
}

/**
 * A stream belongs to one run, and so is never shared by two conversations, even under one id. `name` is the id of
 * the activity that writes it, or `STOPS`.
 */
export function streamKey({ namespace, workflowId, runId }: Run, name: string): string {
  return JSON.stringify([namespace, workflowId, runId, name]);
}

/** Each entry is the time of a stop, by Temporal's clock. */
export const STOPS = 'stops';

/** Gives `receive` a stream's entries until `signal` aborts, through any outage of the channel. */
export async function followStream(
  channel: Channel,
  key: string,
  { signal, pause }: { signal: AbortSignal; pause: () => Promise<unknown> },
  receive: (entry: string) => unknown,
): Promise<void> {
  for (let after: string | undefined; !signal.aborted; await pause().catch(() => undefined)) {
    try {
      for await (const { position, entry } of channel.read(key, { after, signal })) {
        after = position;
        await receive(entry);
      }
    } catch {
      // What the stream carries also comes through Temporal, only later.
    }
  }
}
