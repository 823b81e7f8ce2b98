import { untilAborted } from '../../protocol/until-aborted';

const MAX_COOL_DOWN_MS = 60_000;
const BUSY_RETRY_MS = 1000;

/**
 * Limits how many Claude requests one worker runs at once. Only `maxWaiting` more may wait here, because each holds an
 * activity slot that a tool could use. The others go back to Temporal to be retried, as all requests do during a rate
 * limit.
 */
export class RequestLimiter {
  private running = 0;
  private readonly waiting = new Set<() => void>();
  private readonly coolUntil = new Map<string, number>();

  constructor(
    private readonly maxRunning: number,
    private readonly maxWaiting: number,
  ) {}

  /** Runs `request`, or returns how long the caller should wait before it tries again. */
  async run<T>(
    quota: string,
    signal: AbortSignal,
    request: () => Promise<T>,
  ): Promise<{ value: T } | { waitMs: number }> {
    while (this.running >= this.maxRunning && this.coolingMs(quota) <= 0) {
      if (this.waiting.size >= this.maxWaiting) return { waitMs: BUSY_RETRY_MS };
      await this.nextFreeSlot(signal);
    }
    const waitMs = this.coolingMs(quota);
    if (waitMs > 0) {
      this.wakeOne();
      return { waitMs };
    }
    this.running++;
    try {
      return { value: await request() };
    } finally {
      this.running--;
      this.wakeOne();
    }
  }

  /**
   * Pauses all requests under a quota, which is one account's use of one model, or of batches. A conversation's 429 holds for that
   * account's other conversations too.
   */
  coolDown(quota: string, ms: number): void {
    for (const [other, until] of this.coolUntil) if (until < performance.now()) this.coolUntil.delete(other);
    this.coolUntil.set(quota, performance.now() + Math.max(Math.min(ms, MAX_COOL_DOWN_MS), this.coolingMs(quota)));
  }

  /** How long requests under the quota are still paused, if that is more than 0. */
  coolingMs(quota: string): number {
    return (this.coolUntil.get(quota) ?? 0) - performance.now();
  }

  private async nextFreeSlot(signal: AbortSignal): Promise<void> {
    let wake = (): void => undefined;
    const woken = new Promise<void>((resolve) => (wake = resolve));
    this.waiting.add(wake);
    try {
      await untilAborted(signal, () => woken);
    } catch (error) {
      if (!this.waiting.delete(wake)) this.wakeOne();
      throw error;
    }
  }

  private wakeOne(): void {
    const [first] = this.waiting;
    if (!first) return;
    this.waiting.delete(first);
    first();
  }
}
