// Opens a connection when one is needed, and another after it is lost. The client's own way to reconnect is not used:
// its timers would keep a finished process alive for as long as Redis is down.
import { isIP } from 'node:net';
import type * as Redis from '@redis/client';
import { RedisConnection, type RedisClient } from './redis-connection';

/** For this long after a failure, every use fails at once. */
const RECONNECT_AFTER_MS = 500;
const REPORT_EVERY_MS = 60_000;

interface Connector {
  /** Throws while Redis is known to be down. */
  connection(): RedisConnection;
  close(): void;
}

export function redisConnector(
  options: Redis.RedisClientOptions & { url: string },
  onError: (error: Error) => void,
): Connector {
  const { url } = options;
  const { createClient } = loadClient();
  const newClient = (): RedisClient =>
    createClient({
      ...options,
      // In this protocol, a connection that has subscribed still takes commands.
      RESP: 3,
      // The connection keeps its own time limit. The client's limits would take a stall of this process for an outage.
      commandOptions: { timeout: undefined, ...options.commandOptions },
      socket: { connectTimeout: 0, ...serverNameIn(url), ...options.socket, reconnectStrategy: false },
    }) as RedisClient;
  // The original error is never passed on. It may quote the URL, and a server that does not know a command quotes its
  // arguments, which at login include the password. The server's words end up in a terminal or a log.
  const reasonOf = (error: unknown): string => {
    const { message, code } = error as NodeJS.ErrnoException;
    return (message || String(code))
      .replaceAll(url, '(the URL)')
      .replace(/, with args beginning with.*/s, '')
      .replace(/\p{Cc}/gu, ' ');
  };

  try {
    newClient().destroy();
  } catch (error) {
    throw new Error(
      `The URL or the options for Redis are not valid (${reasonOf(error)}). A URL looks like redis://host:6379.`,
    );
  }

  let current: RedisConnection | undefined;
  let reconnectAt = 0;
  let reportAt = 0;
  let closed = false;

  function explain(cause: unknown): Error {
    if (closed) return new Error('The Redis channel is closed.');
    const error = new Error(`Cannot use Redis (${reasonOf(cause)}). Live text is slower until it is back.`);
    const now = performance.now();
    reconnectAt = now + RECONNECT_AFTER_MS;
    if (now >= reportAt) {
      reportAt = now + REPORT_EVERY_MS;
      queueMicrotask(() => onError(error));
    }
    return error;
  }

  return {
    connection() {
      if (closed) throw explain(undefined);
      if (current?.failure && performance.now() < reconnectAt) throw current.failure;
      if (!current || current.failure) current = new RedisConnection(newClient(), explain);
      return current;
    },
    close() {
      closed = true;
      current?.drop(undefined);
    },
  };
}

/** Hosted Redis routes TLS by the server's name, which Node sends only if it is told to. An address is not a name. */
function serverNameIn(url: string): { servername?: string } {
  if (!/^\s*rediss:/i.test(url)) return {};
  const { hostname } = new URL(url);
  return hostname.startsWith('[') || isIP(hostname) ? {} : { servername: hostname };
}

function loadClient(): typeof Redis {
  // A bundler lets a `require` inside `try` stay unresolved, so a program with no Redis client can still be bundled.
  try {
    // oxlint-disable-next-line no-require-imports -- Not `import()`, so that a missing package is an error at start-up.
    return require('@redis/client') as typeof Redis;
  } catch (cause) {
    if (!String(cause).includes("Cannot find module '@redis/client'")) throw cause;
    throw new Error('Live text through Redis needs a client. Install it with: npm install @redis/client', { cause });
  }
}
