// The connections of an MCP server that takes headers: one for each distinct set, whose values are kept out of errors.
import { createHash } from 'node:crypto';
import { canonicalJson, isRecord } from '../../protocol/messages';
import type { Tool } from '../types';
import { checkHeaders, type HeadersFor } from './address';
import type { Connection } from './connection';
import type { CallResult, Session } from './wire';

const MAX_CONNECTIONS = 100;
/** A shorter value is no key, and replacing it would garble ordinary words. */
const SHORTEST_KEY = 8;

type Headers = Record<string, string>;

interface Options {
  name: string;
  headersFor: HeadersFor;
  timeoutMs: number;
  /** The connection's tools must make their calls through `call`, since they can outlive it. */
  connect(this: void, headers: Headers, call: Session['call']): Connection;
}

export class ConnectionPool {
  /** The one that was used longest ago comes first. */
  private readonly open = new Map<string, { connection: Connection; users: number }>();
  private readonly closing = new Set<Promise<void>>();

  constructor(private readonly options: Options) {}

  async list(context: unknown): Promise<Tool[]> {
    return this.use(await this.headersOf(context), (connection) => connection.list());
  }

  async close(): Promise<void> {
    for (const key of this.open.keys()) this.drop(key);
    await Promise.all(this.closing);
  }

  private async headersOf(context: unknown): Promise<Headers> {
    const { name, headersFor, timeoutMs } = this.options;
    let timer: NodeJS.Timeout | undefined;
    try {
      const late = new Promise<never>((_, reject) => (timer = setTimeout(reject, timeoutMs)));
      return checkHeaders(await Promise.race([headersFor({ context }), late]));
    } catch {
      throw new Error(
        `The MCP server "${name}" cannot be used: its headers function threw, timed out or gave no valid headers. ` +
          'The error is left out, as it may hold a key.',
      );
    } finally {
      clearTimeout(timer);
    }
  }

  private async use<T>(headers: Headers, work: (connection: Connection) => Promise<T>): Promise<T> {
    const key = createHash('sha256').update(canonicalJson(headers)).digest('base64');
    const entry = this.open.get(key) ?? { connection: this.connect(headers), users: 0 };
    this.open.delete(key);
    this.open.set(key, entry);
    entry.users++;
    try {
      return await work(entry.connection);
    } catch (error) {
      // It has no cause, because that would reach the log with its keys.
      throw new Error(withoutValues((error as Error).message, headers) as string);
    } finally {
      entry.users--;
      for (const [other, { users }] of this.open) if (this.open.size > MAX_CONNECTIONS && users === 0) this.drop(other);
    }
  }

  private connect(headers: Headers): Connection {
    return this.options.connect(headers, async (...call) => {
      const result = await this.use(headers, (connection) => connection.call(...call));
      return result.isError ? (withoutValues(result, headers) as CallResult) : result;
    });
  }

  private drop(key: string): void {
    const closed = this.open.get(key)?.connection.close() as Promise<void>;
    this.open.delete(key);
    this.closing.add(closed);
    void closed.then(() => this.closing.delete(closed));
  }
}

/** A server may quote the key that it turns down, with or without a scheme such as `Bearer`. */
function withoutValues(said: unknown, headers: Headers): unknown {
  if (Array.isArray(said)) return said.map((item) => withoutValues(item, headers));
  if (isRecord(said))
    return Object.fromEntries(Object.entries(said).map(([field, item]) => [field, withoutValues(item, headers)]));
  if (typeof said !== 'string') return said;
  return Object.values(headers)
    .flatMap((value) => value.split(/[\s;,=]+/))
    .filter((word) => word.length >= SHORTEST_KEY)
    .sort((one, other) => other.length - one.length)
    .reduce((safe, word) => safe.replaceAll(word, '[redacted]'), said);
}
