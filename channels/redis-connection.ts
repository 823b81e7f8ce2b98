// One connection to Redis, which ends at its first failure. That includes a command that Redis refuses, since after a
// failover the old server stays connected and refuses every write.
import type { RedisClientType } from '@redis/client';

export type RedisClient = RedisClientType;

/** Time is counted in ticks of a timer, so that a stall of this process is not taken for one of Redis. */
const TICK_MS = 250;
const TIMEOUT_TICKS = 8;
/** Without a ping, readers would never learn that the other end has gone silent. */
const PING_TICKS = 20;

export class RedisConnection {
  /** Set once the connection has ended. Every command then throws it. */
  failure?: Error;
  private readonly subscriptions = new Map<string, { listeners: Set<() => void>; confirmed: Promise<void> }>();
  /** The commands that have no answer yet, oldest first. */
  private readonly pending = new Set<{ since: number; reject: (error: unknown) => void }>();
  /** The only thing here that keeps the process alive, and only while a command is pending. */
  private readonly timer = setInterval(() => this.tick(), TICK_MS).unref();
  private readonly ready: Promise<unknown>;
  private ticks = 0;

  constructor(
    private readonly client: RedisClient,
    private readonly explain: (cause: unknown) => Error,
  ) {
    client.on('error', (error) => this.drop(error)).unref();
    this.ready = client.connect().catch((error: unknown) => this.drop(error));
  }

  run<T>(command: (client: RedisClient) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      const waiter = { since: this.ticks, reject };
      this.pending.add(waiter);
      this.timer.ref();
      void this.ready
        .then(() => (this.failure ? undefined : command(this.client).then(resolve)))
        .catch((error: unknown) => this.drop(error))
        .finally(() => {
          this.pending.delete(waiter);
          if (this.pending.size === 0) this.timer.unref();
        });
    });
  }

  /**
   * Calls `listener` at each message, and when the connection ends. Listeners are counted here because the client would
   * unsubscribe when one leaves while another is still joining.
   */
  subscribe(name: string, listener: () => void): Promise<void> {
    const listeners = new Set<() => void>();
    const subscription = this.subscriptions.get(name) ?? {
      listeners,
      confirmed: this.run((client) => client.subscribe(name, () => listeners.forEach((each) => each()))),
    };
    this.subscriptions.set(name, subscription);
    subscription.listeners.add(listener);
    return subscription.confirmed;
  }

  unsubscribe(name: string, listener: () => void): void {
    const listeners = this.subscriptions.get(name)?.listeners;
    if (!listeners?.delete(listener) || listeners.size > 0) return;
    this.subscriptions.delete(name);
    this.run((client) => client.unsubscribe(name)).catch(() => undefined);
  }

  drop(cause: unknown): void {
    if (this.failure) return;
    this.failure = this.explain(cause);
    clearInterval(this.timer);
    for (const { reject } of this.pending) reject(this.failure);
    for (const { listeners } of this.subscriptions.values()) listeners.forEach((each) => each());
    this.client.destroy();
  }

  private tick(): void {
    this.ticks++;
    const [oldest] = this.pending;
    if (oldest && this.ticks - oldest.since > TIMEOUT_TICKS) {
      this.drop(new Error(`no answer in ${(TIMEOUT_TICKS * TICK_MS) / 1000} s`));
    } else if (!oldest && this.ticks % PING_TICKS === 0) {
      this.run((client) => client.ping()).catch(() => undefined);
    }
  }
}
