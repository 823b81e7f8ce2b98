import { EventEmitter, once } from 'node:events';
import type { Channel } from '../protocol/channel';
import { STREAM_LIFETIME_MS } from './lifetime';

/** A channel in memory, for a worker and a client in one process. Give both the same one. */
export function localChannel(): Channel {
  const streams = new Map<string, { entries: { index: number; entry: string }[]; expiry: NodeJS.Timeout }>();
  const appended = new EventEmitter().setMaxListeners(0);
  // Counts across streams, so that a position stays valid when its stream expires and begins again.
  let count = 0;
  return {
    async append(key, entry) {
      const stream = streams.get(key) ?? {
        entries: [],
        expiry: setTimeout(() => streams.delete(key), STREAM_LIFETIME_MS).unref(),
      };
      streams.set(key, stream);
      stream.entries.push({ index: ++count, entry });
      stream.expiry.refresh();
      appended.emit(`stream ${key}`);
    },
    async delete(keys) {
      for (const key of keys) {
        clearTimeout(streams.get(key)?.expiry);
        streams.delete(key);
      }
    },
    async *read(key, { after, signal }) {
      for (let last = Number(after ?? 0); !signal.aborted;) {
        const entries = streams.get(key)?.entries ?? [];
        const unread = entries.slice(entries.findLastIndex(({ index }) => index <= last) + 1);
        if (unread.length === 0) await once(appended, `stream ${key}`, { signal }).catch(() => undefined);
        for (const { index, entry } of unread) yield { position: String((last = index)), entry };
      }
    },
  };
}
