import { signalForOneRequest } from '../sdk/mcp-abort-listener-leak';
import type { Tool } from '../types';
import type { Address } from './address';
import { createSession } from './session';
import { NotDelivered, type CallResult, type ListedTool, type Session } from './wire';

interface Options {
  name: string;
  address: Address;
  listTimeoutMs: number;
  toTools(this: void, listed: ListedTool[]): Promise<Tool[]>;
}

interface SessionState {
  session: Promise<Session>;
  connected?: Promise<void>;
  tools?: Promise<Tool[]>;
  calls: number;
}

/**
 * Holds the MCP session that all of a worker's conversations share. It opens the session on first use, and again after
 * the session ends. Connecting and listing ignore the caller's signal, so that stopping one conversation cannot fail
 * another that waits for the same list.
 */
export class Connection {
  private current?: SessionState;
  private readonly closing = new Set<Promise<void>>();

  constructor(private readonly options: Options) {}

  async list(): Promise<Tool[]> {
    try {
      return await resendingOnce(() => this.toolsOf(this.open()));
    } catch (cause) {
      throw this.failure('cannot be used', cause);
    }
  }

  async call(tool: ListedTool, input: unknown, signal: AbortSignal): Promise<CallResult> {
    let sent = false;
    try {
      return await resendingOnce(async () => {
        const state = this.open();
        sent = false;
        await this.toolsOf(state);
        sent = true;
        state.calls++;
        return (await state.session).call(tool, input, signal).finally(() => state.calls--);
      });
    } catch (cause) {
      const mayHaveRun = sent && !(cause instanceof NotDelivered);
      throw this.failure(mayHaveRun ? 'failed during a call, whose outcome is unknown' : 'cannot be used', cause);
    }
  }

  async close(): Promise<void> {
    if (this.current) this.end(this.current);
    await Promise.all(this.closing);
  }

  private open(): SessionState {
    if (this.current) return this.current;
    const state: SessionState = {
      calls: 0,
      session: createSession(this.options.address, {
        onToolsChanged: () => (state.tools = undefined),
        onEnd: () => this.forget(state),
      }),
    };
    return (this.current = state);
  }

  private toolsOf(state: SessionState): Promise<Tool[]> {
    return (state.tools ??= this.listInTime(state)
      .then(this.options.toTools)
      .catch((error: unknown) => {
        state.tools = undefined;
        throw error;
      }));
  }

  private async listInTime(state: SessionState): Promise<ListedTool[]> {
    const { listTimeoutMs } = this.options;
    const deadline = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    try {
      const session = await state.session;
      return await new Promise((resolve, reject) => {
        timer = setTimeout(() => {
          reject(new Error(`it did not list its tools within ${listTimeoutMs} ms (listTimeout)`));
          deadline.abort();
        }, listTimeoutMs);
        (state.connected ??= session.connect()).then(() => listAll(session, deadline.signal)).then(resolve, reject);
      });
    } catch (error) {
      // A restart may cure a stuck server. But a server with calls in flight may only be busy, so it is left running.
      if (state.calls === 0) this.end(state);
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private forget(state: SessionState): void {
    if (this.current === state) this.current = undefined;
  }

  private end(state: SessionState): void {
    this.forget(state);
    const closed: Promise<void> = state.session
      .then((session) => session.close())
      .catch(() => undefined)
      .finally(() => this.closing.delete(closed));
    this.closing.add(closed);
  }

  private failure(what: string, cause: unknown): Error {
    return new Error(`The MCP server "${this.options.name}" ${what}: ${(cause as Error).message}`, { cause });
  }
}

async function listAll(session: Session, signal: AbortSignal): Promise<ListedTool[]> {
  const tools: ListedTool[] = [];
  const cursors = new Set<string>();
  for (let cursor: string | undefined; ; cursors.add(cursor)) {
    const page = await session.listPage(cursor, signalForOneRequest(signal));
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
