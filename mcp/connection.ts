import { randomUUID } from 'node:crypto';
import { ServerFailure } from './failure';
import { readListing, type Listing } from './listing';
import { createSession, type Session } from './session';
import type { Address, CallResult, ListedTool } from './wire';

/**
 * One session with a server, and its tool list. Connecting and listing take no signal, so that stopping one
 * conversation cannot fail another that waits for the same list.
 */
export class Connection {
  readonly id = randomUUID();
  /** Unknown until it has connected. */
  keepsState?: boolean;
  private readonly session: Promise<Session>;
  private connected?: Promise<void>;
  private hasListed = false;
  private listing?: Listing;
  private reading?: Promise<Listing>;
  private calls = 0;

  /** After `onEnd`, the connection is of no more use, and must be closed. */
  constructor(
    address: Address,
    private readonly listTimeoutMs: number,
    private readonly onEnd: () => void,
  ) {
    this.session = createSession(address, { onToolsChanged: () => this.forgetList(), onEnd });
  }

  forgetList(): void {
    this.listing = this.reading = undefined;
  }

  async list(): Promise<ListedTool[]> {
    if (this.listing && performance.now() < this.listing.expiresAt) return this.listing.tools;
    const reading = (this.reading ??= this.readInTime());
    try {
      const listing = await reading;
      // A change that was announced meanwhile may be missing from it.
      if (this.reading === reading) this.listing = listing;
      return listing.tools;
    } finally {
      if (this.reading === reading) this.reading = undefined;
    }
  }

  /** Some servers know a session's tools only once they have listed them. */
  async prepareForCalls(): Promise<void> {
    if (!this.hasListed) await this.list();
  }

  async call(tool: ListedTool, input: unknown, signal: AbortSignal): Promise<CallResult> {
    const session = await this.session;
    this.calls++;
    return session.call(tool, input, signal).finally(() => this.calls--);
  }

  close(): Promise<void> {
    return this.session.then((session) => session.close()).catch(() => undefined);
  }

  private async readInTime(): Promise<Listing> {
    const deadline = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    try {
      const session = await this.session;
      return await new Promise((resolve, reject) => {
        timer = setTimeout(() => {
          reject(new ServerFailure(`it did not list its tools within ${this.listTimeoutMs} ms (listTimeout)`));
          deadline.abort();
        }, this.listTimeoutMs);
        this.read(session, deadline.signal).then(resolve, reject);
      });
    } catch (error) {
      const isLate = deadline.signal.aborted;
      // A server with calls in flight may only be busy, so it is left running, and its last list will do.
      if (isLate && this.calls > 0 && this.listing) return this.listing;
      // A restart may cure a stuck server. One that only answers with an error keeps the state that it has.
      if (!this.hasListed || (isLate && this.calls === 0)) this.onEnd();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  private async read(session: Session, signal: AbortSignal): Promise<Listing> {
    await (this.connected ??= session.connect());
    this.keepsState = session.keepsState();
    const listing = await readListing(session, signal);
    this.hasListed = true;
    return listing;
  }
}
