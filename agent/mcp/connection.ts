import type { Tool } from '../tool';
import type { Address } from './address';
import { NotDelivered, type CallResult, type ListedTool, type Session, type SessionEvents } from './wire';

interface Options {
  name: string;
  address: Address;
  listTimeoutMs: number;
  toTools(this: void, listed: ListedTool[]): Promise<Tool[]>;
}

interface Live {
  session: Promise<Session>;
  connected?: Promise<void>;
  tools?: Promise<Tool[]>;
  calls: number;
}

/**
 * The session that all of a worker's conversations share, opened on first use and again after it
 * ends. Connecting and listing take no caller's signal, so that nobody's stop is another's failure.
 */
export class Connection {
  private live?: Live;
  private readonly closing = new Set<Promise<void>>();

  constructor(private readonly options: Options) {}

  async list(): Promise<Tool[]> {
    try {
      return await resendingOnce(() => this.toolsOf(this.open()));
    } catch (cause) {
      throw this.failure('cannot be used', cause);
    }
  }

  async call(name: string, input: unknown, signal: AbortSignal): Promise<CallResult> {
    let sent = false;
    try {
      return await resendingOnce(async () => {
        const live = this.open();
        sent = false;
        await this.toolsOf(live);
        sent = true;
        live.calls++;
        return (await live.session).call(name, input, signal).finally(() => live.calls--);
      });
    } catch (cause) {
      const mayHaveRun = sent && !(cause instanceof NotDelivered);
      throw this.failure(mayHaveRun ? 'failed during a call, whose outcome is unknown' : 'cannot be used', cause);
    }
  }

  async close(): Promise<void> {
    if (this.live) this.end(this.live);
    await Promise.all(this.closing);
  }

  private open(): Live {
    if (this.live) return this.live;
    const live: Live = {
      calls: 0,
      session: loadSession(this.options.address, {
        onToolsChanged: () => (live.tools = undefined),
        onEnd: () => this.forget(live),
      }),
    };
    return (this.live = live);
  }

  private toolsOf(live: Live): Promise<Tool[]> {
    return (live.tools ??= this.listInTime(live)
      .then(this.options.toTools)
      .catch((error: unknown) => {
        live.tools = undefined;
        throw error;
      }));
  }

  private async listInTime(live: Live): Promise<ListedTool[]> {
    const { listTimeoutMs } = this.options;
    const deadline = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    try {
      const session = await live.session;
      return await new Promise((resolve, reject) => {
        timer = setTimeout(() => {
          reject(new Error(`it did not list its tools within ${listTimeoutMs} ms (listTimeout)`));
          deadline.abort();
        }, listTimeoutMs);
        (live.connected ??= session.connect()).then(() => listAll(session, deadline.signal)).then(resolve, reject);
      });
    } catch (error) {
      // A fresh start may cure a stuck server, but one that is working on calls may only be busy.
      if (live.calls === 0) this.end(live);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private forget(live: Live): void {
    if (this.live === live) this.live = undefined;
  }

  private end(live: Live): void {
    this.forget(live);
    const closed: Promise<void> = live.session
      .then((session) => session.close())
      .catch(() => undefined)
      .finally(() => this.closing.delete(closed));
    this.closing.add(closed);
  }

  private failure(what: string, cause: unknown): Error {
    return new Error(`The MCP server "${this.options.name}" ${what}: ${(cause as Error).message}`, { cause });
  }
}

async function loadSession(address: Address, events: SessionEvents): Promise<Session> {
  try {
    return (await import('./session.js')).createSession(address, events);
  } catch (cause) {
    if (!String(cause).includes("Cannot find module '@modelcontextprotocol/sdk")) throw cause;
    throw new Error('the MCP SDK is missing. Run "npm install @modelcontextprotocol/sdk" and restart the worker.', {
      cause,
    });
  }
}

async function listAll(session: Session, signal: AbortSignal): Promise<ListedTool[]> {
  const tools: ListedTool[] = [];
  const cursors = new Set<string>();
  for (let cursor: string | undefined; ; cursors.add(cursor)) {
    // The SDK never removes its listener, so each page gets a signal of its own.
    const page = await session.listPage(cursor, AbortSignal.any([signal]));
    tools.push(...page.tools);
    cursor = page.nextCursor;
    if (!cursor) return tools;
    if (cursors.has(cursor)) throw new Error('the pages of its tool list go round in a circle');
  }
}

async function resendingOnce<T>(send: () => Promise<T>): Promise<T> {
  try {
    return await send();
  } catch (error) {
    if (error instanceof NotDelivered) return send();
    throw error;
  }
}
