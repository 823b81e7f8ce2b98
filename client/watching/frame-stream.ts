// What is known of one running activity's frames, and when its heartbeat is next worth a look.
import { isBeyond, joined, sizeOf, type Frame } from '../../protocol/frames';
import { REQUEST_KEEP_ALIVE_MS } from '../../protocol/limits';
import { Deadline } from '../waiting';

const FASTEST_POLL_MS = 75;
/** For a request whose text has no heartbeats of its own. */
const DEFAULT_INTERVAL_MS = 1000;
/** After this long with nothing on the channel, it may be down. */
const CHANNEL_SILENCE_MS = 2000;
const SLOWEST_CALL_POLL_MS = 4000;

type Way = 'channel' | 'heartbeat';

export class FrameStream {
  /** Ends with the activity. */
  readonly deadline = new Deadline('live news');
  /** The latest attempt's frames, joined. A reader who came too late for the start of a text has none of it. */
  frame?: Frame;
  /** How long the latest text took to write, and so how long it should take to show. */
  paceMs = 0;
  private newsAt = performance.now();
  private newsFrom?: Way;
  /** As the latest heartbeat says. */
  private intervalMs?: number;
  private dueAt = 0;
  /** The heartbeat that fills a gap is seconds old, so without these no later frame would fit either. */
  private readonly beyondGap: Frame[] = [];

  constructor(
    readonly isRequest: boolean,
    private readonly changed: () => void,
  ) {}

  /** Every request has text, but few calls report. So a call is polled only once a heartbeat says that it does. */
  get pollAt(): number {
    return this.isRequest || this.intervalMs !== undefined ? this.dueAt : Infinity;
  }

  takeEntry(frame: Frame): void {
    this.take(frame, 'channel');
    if (isBeyond(this.frame as Frame, frame)) this.beyondGap.push(frame);
  }

  takeHeartbeat(frame: Frame | undefined, jitter: number): void {
    this.intervalMs = frame?.intervalMs;
    if (!frame || !this.take(frame, 'heartbeat'))
      this.dueAt = Math.max(this.dueAt, performance.now() + jitter * this.quietMs());
    for (const entry of this.beyondGap.splice(0)) this.takeEntry(entry);
  }

  /** The longer nothing has changed, the longer we wait. A change is then late by a third of that time at most. */
  private quietMs(): number {
    const { intervalMs = DEFAULT_INTERVAL_MS, isRequest } = this;
    if (!isRequest && this.intervalMs === undefined) return 0;
    const shortest = this.newsFrom === 'channel' ? CHANNEL_SILENCE_MS : isRequest ? FASTEST_POLL_MS : intervalMs;
    const longest = isRequest ? 3 * intervalMs : SLOWEST_CALL_POLL_MS;
    return Math.max(Math.min((performance.now() - this.newsAt) / 3, longest), shortest);
  }

  /** Says whether the frame shows that news is flowing, in which case the next poll has been planned. */
  private take(frame: Frame, from: Way): boolean {
    const before = this.frame;
    this.frame = joined(before, frame);
    if (this.frame === before) return false;
    const now = performance.now();
    const goesOn = before?.attempt === frame.attempt && sizeOf(before) > 0;
    const tookMs = frame.intervalMs ?? Math.min(now - this.newsAt, REQUEST_KEEP_ALIVE_MS);
    this.paceMs = from === 'heartbeat' && goesOn ? tookMs : 0;
    this.changed();
    if (from === 'heartbeat' && sizeOf(this.frame) === 0) return false;
    [this.newsAt, this.newsFrom] = [now, from];
    this.dueAt = now + (from === 'channel' ? CHANNEL_SILENCE_MS : (frame.intervalMs ?? DEFAULT_INTERVAL_MS));
    return true;
  }
}
