// When an attempt's next heartbeat is due. Hosted Temporal bills each one, so the default is as seldom as is safe.
import { REQUEST_KEEP_ALIVE_MS } from '../../protocol/limits';
import { workerThrottleMs } from '../sdk/heartbeat-throttle';

/** Of the heartbeat timeout. One heartbeat can then be lost, and the next is still in time. */
const KEEP_ALIVE_SHARE = 0.4;
/** Most calls end before this, and send none. */
const FIRST_MS = 1000;
/** With `heartbeatInterval` set, an attempt that has no news asks about a stop this often at most. */
const LIVELY_MS = 500;
/** A hint can come before Temporal has recorded its stop, so we ask at doubling intervals, from this one on. */
const AFTER_HINT_MS = 20;

export interface Cadence {
  timeoutMs: number;
  /** The worker's `heartbeatInterval`. */
  intervalMs?: number;
  /** A request to Claude says by itself when it has news. Anything else starts often, and slows as it ages. */
  isRequest?: boolean;
}

/** Times are in milliseconds since the attempt began. */
export class HeartbeatSchedule {
  /** The longest time between two heartbeats. */
  readonly keepAliveMs: number;
  private last = 0;
  private lastThroughWorker?: number;
  private newsDue = Infinity;
  private hintedAt?: number;

  constructor(private readonly cadence: Cadence) {
    const { timeoutMs, intervalMs, isRequest } = cadence;
    const quietMs = intervalMs === undefined ? (isRequest ? REQUEST_KEEP_ALIVE_MS : Infinity) : intervalMs;
    this.keepAliveMs = Math.min(timeoutMs * KEEP_ALIVE_SHARE, Math.max(quietMs, LIVELY_MS));
  }

  get due(): number {
    const { last, hintedAt, cadence } = this;
    const aging = cadence.isRequest || cadence.intervalMs !== undefined ? Infinity : Math.max(last, FIRST_MS);
    const afterHint = hintedAt === undefined ? Infinity : Math.max(2 * last - hintedAt, hintedAt + AFTER_HINT_MS);
    return Math.min(last + Math.min(this.keepAliveMs, aging), this.newsDue, afterHint, this.workerDue ?? Infinity);
  }

  /** Has the next heartbeat follow the last within `ms`. */
  hurry(ms: number): void {
    this.newsDue = Math.min(this.newsDue, this.last + ms);
  }

  expectStop(now: number): void {
    this.hintedAt = now;
  }

  /**
   * Notes a heartbeat, and says which way it must go. The worker cancels an activity that it has not heard from, so it
   * gets one whenever its throttle would let that through at once. The others go straight to the server.
   */
  take(now: number): 'worker' | 'server' {
    this.last = now;
    this.newsDue = Infinity;
    if (now < (this.workerDue ?? 0)) return 'server';
    this.lastThroughWorker = now;
    return 'worker';
  }

  private get workerDue(): number | undefined {
    const { lastThroughWorker, cadence } = this;
    return lastThroughWorker === undefined ? undefined : lastThroughWorker + workerThrottleMs(cadence.timeoutMs);
  }
}
