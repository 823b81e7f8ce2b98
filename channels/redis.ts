// Each stream is a Redis stream. A message on the pub/sub channel of the same name wakes its readers, so that any
// number of them share one connection, where a blocking read would take one each.
import { z } from 'zod';
import { checkOptionsOf } from '../options/check';
import { callback, satisfying } from '../options/values';
import type { Channel } from '../protocol/channel';
import { STREAM_LIFETIME_MS } from './lifetime';
import { redisConnector } from './redis-connector';

const KEY_PREFIX = 'durable-claude:';
const ENTRIES_PER_READ = 200;
const DELETES_AT_ONCE = 500;

/** The options of `redisChannel`. */
export interface RedisChannelOptions {
  /** `redis[s]://[[username][:password]@]host[:port][/database]` */
  url: string;
  /** Told why Redis cannot be used, at most once a minute. Default: a line on stderr. */
  onError?: (error: Error) => void;
  /** Options for `createClient` in `@redis/client`, such as `socket` or `keyPrefix`. */
  client?: object;
}

const OPTIONS = z.strictObject({
  url: satisfying<string>('a URL, such as redis://host:6379', (url) => typeof url === 'string' && /\S/.test(url)),
  onError: callback<(error: Error) => void>().optional(),
  // The Redis client judges its own options. These are the ones that the channel sets.
  client: z
    .looseObject({
      url: z.never('cannot be set. Give the channel its url').optional(),
      RESP: z.literal(3).optional(),
      socket: z
        .looseObject({ reconnectStrategy: z.never('cannot be set, since the channel reconnects by itself').optional() })
        .optional(),
    })
    .optional(),
});

/** What `redisChannel` returns. */
export interface RedisChannel extends Channel {
  /** Drops the connection for good. A process can also exit without this. */
  close(): Promise<void>;
}

/** A channel on Redis 6.2 or later, or on Valkey. It needs the package `@redis/client`, and connects at its first use. */
export function redisChannel(options: string | RedisChannelOptions): RedisChannel {
  const given = typeof options === 'object' ? options : { url: options };
  const { url, onError = warn, client } = checkOptionsOf('redisChannel', OPTIONS, given);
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
      for (let from = 0; from < keys.length; from += DELETES_AT_ONCE) {
        const names = keys.slice(from, from + DELETES_AT_ONCE).map((key) => KEY_PREFIX + key);
        // A server that enforces slots refuses a command whose keys lie in several.
        await connector.connection().run((redis) => Promise.all(names.map((name) => redis.del(name))));
      }
    },

    close: async () => connector.close(),
  };
}

function warn({ message }: Error): void {
  console.warn(`durable-claude: ${message}`);
}
