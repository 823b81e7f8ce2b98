// Sends an attempt's frames to its readers: on the channel while that works, or else by hurrying its heartbeats.
import { log } from '@temporalio/activity';
import { since, sizeOf, type Frame } from '../../protocol/frames';
import { HEARTBEAT_NEWS_MS } from '../../protocol/limits';
import type { AttemptControl } from './heartbeat';
import { appendToOwnStream, CHANNEL_PATIENCE_MS } from './own-stream';
import { describeError } from './retry';
import type { WorkerState } from './worker-state';

export class FrameWriter {
  /** The size of the attempt's stream on the channel. */
  bytes = 0;
  /** What the channel has taken. After a failure it may have lost that too, so it gets everything again. */
  private appended?: Frame;
  private isAppending = false;
  private failedAt?: number;
  private sizeInHeartbeats = 0;

  constructor(
    private readonly worker: WorkerState,
    private readonly unwatched: boolean | undefined,
  ) {}

  /** How often news is worth a heartbeat. If it never is, it still goes with those that keep the attempt alive. */
  get intervalMs(): number | undefined {
    const { channel, heartbeatIntervalMs = HEARTBEAT_NEWS_MS } = this.worker;
    return this.unwatched || (channel && this.failedAt === undefined) ? undefined : heartbeatIntervalMs;
  }

  /** Takes all that there is so far, and sends what is new. Resolves once the channel has it, or counts as down. */
  async append(frame: Frame): Promise<void> {
    const { worker, appended, failedAt = -Infinity } = this;
    if (!worker.channel || this.isAppending || performance.now() - failedAt < CHANNEL_PATIENCE_MS) return;
    if (appended && sizeOf(frame) <= sizeOf(appended)) return;
    let timer: NodeJS.Timeout | undefined;
    const stalled = new Promise<void>((resolve) => {
      timer = setTimeout(() => resolve(this.fail('It is slow to answer.')), CHANNEL_PATIENCE_MS).unref();
    });
    await Promise.race([this.send(frame), stalled]);
    clearTimeout(timer);
  }

  /** The first news goes at once, and any later news within `intervalMs` of the last heartbeat. */
  hurry(frame: Frame, control: AttemptControl, intervalMs = this.intervalMs): void {
    if (intervalMs === undefined || sizeOf(frame) <= this.sizeInHeartbeats) return;
    control.hurryHeartbeat(this.sizeInHeartbeats === 0 ? 0 : intervalMs);
    this.sizeInHeartbeats = sizeOf(frame);
  }

  /** For a frame whose heartbeat has gone another way. */
  noteHeartbeat(frame: Frame): void {
    this.sizeInHeartbeats = sizeOf(frame);
  }

  private async send(frame: Frame): Promise<void> {
    this.isAppending = true;
    try {
      this.bytes += await appendToOwnStream(this.worker, since(this.appended, frame));
      [this.appended, this.failedAt] = [frame, undefined];
    } catch (error) {
      this.fail(describeError(error));
    }
    this.isAppending = false;
  }

  private fail(reason: string): void {
    if (this.failedAt === undefined) log.debug('The channel failed, so live news goes by heartbeat', { reason });
    [this.appended, this.failedAt] = [undefined, performance.now()];
  }
}
