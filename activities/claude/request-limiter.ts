import { untilAborted } from '../runtime/until-aborted';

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
    model: string,
    signal: AbortSignal,
    request: () => Promise<T>,
  ): Promise<{ value: T } | { waitMs: number }> {
    while (this.running >= this.maxRunning && this.coolingMs(model) <= 0) {
      if (this.waiting.size >= this.maxWaiting) return { waitMs: BUSY_RETRY_MS };
      await this.nextFreeSlot(signal);
    }
    const waitMs = this.coolingMs(model);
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
   * Pauses all requests to a model. Rate limits apply to the whole organisation, so one conversation's 429 holds for
   * the others too.
   */
  coolDown(model: string, ms: number): void {
    this.coolUntil.set(model, Date.now() + Math.max(Math.min(ms, MAX_COOL_DOWN_MS), this.coolingMs(model)));
  }

  /** How long requests to the model are still paused, if that is more than 0. */
  coolingMs(model: string): number {
    return (this.coolUntil.get(model) ?? 0) - Date.now();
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
