import type { Channel, ChannelEntry } from '../../protocol/channel';
import { expectSame } from './rules';

/** Reads a stream in the background, until it is stopped or `signal` aborts. */
export class Reading {
  readonly seen: ChannelEntry[] = [];
  private readonly stopping = new AbortController();
  private readonly ended: Promise<void>;
  private changed = (): void => {};

  constructor(channel: Channel, key: string, { after, signal }: { after?: string; signal: AbortSignal }) {
    signal.throwIfAborted();
    signal.addEventListener('abort', () => this.stopping.abort());
    this.ended = this.read(channel, key, after);
    // Its error is thrown by whichever method waits next.
    this.ended.catch(() => {});
  }

  /** Waits for that many entries, which must be all that it has read. */
  async expect(entries: string[]): Promise<void> {
    while (this.seen.length < entries.length) {
      const changed = new Promise<'changed'>((resolve) => (this.changed = () => resolve('changed')));
      if ((await Promise.race([changed, this.ended])) !== 'changed')
        throw new Error(`read ended by itself, after ${this.seen.length} of ${entries.length} entries.`);
    }
    const read = this.seen.map(({ entry }) => entry);
    expectSame('read', read, entries);
  }

  stop(): Promise<void> {
    this.stopping.abort();
    return this.ended;
  }

  private async read(channel: Channel, key: string, after?: string): Promise<void> {
    const { signal } = this.stopping;
    for await (const entry of channel.read(key, { after, signal })) {
      if (signal.aborted) return;
      this.seen.push(entry);
      this.changed();
    }
  }
}
