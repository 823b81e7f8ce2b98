// Each stream is a Redis stream. A message on the pub/sub channel of the same name wakes its readers, so that any
// number of them share one connection, where a blocking read would take one each.
import type { Channel } from '../protocol/channel';
import { STREAM_LIFETIME_MS } from './lifetime';
import { redisConnector } from './redis-connector';

const KEY_PREFIX = 'durable-claude:';
const ENTRIES_PER_READ = 200;
const KEYS_PER_DELETE = 500;

/** The options of `redisChannel`. */
export interface RedisChannelOptions {
  /** `redis[s]://[[username][:password]@]host[:port][/database]` */
  url: string;
  /** Told why Redis cannot be used, at most once a minute. Default: a line on stderr. */
  onError?: (error: Error) => void;
  /** Options for `createClient` in `@redis/client`, such as `socket` or `keyPrefix`. */
  client?: object;
}

/** What `redisChannel` returns. */
export interface RedisChannel extends Channel {
  /** Drops the connection for good. A process can also exit without this. */
  close(): Promise<void>;
}

/** A channel on Redis 6.2 or later, or on Valkey. It needs the package `@redis/client`, and connects at its first use. */
export function redisChannel(options: string | RedisChannelOptions): RedisChannel {
  const { url, onError = warn, client, ...rest } = typeof options === 'string' ? { url: options } : { ...options };
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined)
    throw new Error(`redisChannel has no option ${JSON.stringify(unknown)}. The Redis client's own go in "client".`);
  const connector = redisConnector({ ...client, url }, onError);
  return {
    async append(key, entry) {
      const name = KEY_PREFIX + key;
      await connector.connection().run((redis) =>
        Promise.all([
          // In one transaction, so that no stream is ever left without an expiry.
          redis.multi().xAdd(name, '*', { entry }).pExpire(name, STREAM_LIFETIME_MS).exec(),
          // Outside it, because an older Redis would put a message for this same connection inside the transaction's reply.
          redis.publish(name, ''),
        ]),
      );
    },

    async *read(key, { after, signal }) {
      if (signal.aborted) return;
      const name = KEY_PREFIX + key;
      const connection = connector.connection();
      let mayHaveMore = true;
      let resume: (() => void) | undefined;
      const wake = (): void => {
        mayHaveMore = true;
        resume?.();
      };
      signal.addEventListener('abort', wake);
      try {
        // Subscribed first, so that no entry can arrive unannounced after a read.
        await connection.subscribe(name, wake);
        for (let last = after; !signal.aborted;) {
          mayHaveMore = false;
          const start = last === undefined ? '-' : `(${last}`;
          const entries =
            (await connection.run((redis) => redis.xRange(name, start, '+', { COUNT: ENTRIES_PER_READ }))) ?? [];
          for (const { id, message } of entries) yield { position: (last = id), entry: message.entry! };
          if (entries.length < ENTRIES_PER_READ && !mayHaveMore) await new Promise<void>((done) => (resume = done));
        }
      } catch (error) {
        if (!signal.aborted) throw error;
      } finally {
        signal.removeEventListener('abort', wake);
        connection.unsubscribe(name, wake);
      }
    },

    async delete(keys) {
      for (let from = 0; from < keys.length; from += KEYS_PER_DELETE) {
        const names = keys.slice(from, from + KEYS_PER_DELETE).map((key) => KEY_PREFIX + key);
        await connector.connection().run((redis) => redis.del(names));
      }
    },

    close: async () => connector.close(),
  };
}

function warn({ message }: Error): void {
  console.warn(`durable-claude: ${message}`);
}
