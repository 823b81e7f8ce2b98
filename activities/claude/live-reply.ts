// Publishes a reply's text while Claude writes it: to the channel as it comes, or else in heartbeats.
import { Context, log } from '@temporalio/activity';
import type { AskRequest } from '../../protocol/internal/activities';
import type { LiveReply, Tail } from '../../protocol/internal/reads';
import { HEARTBEAT_NEWS_MS, LONGEST_ASIDE_CHARS } from '../../protocol/limits';
import { replyText, wellFormed, type Block, type ReplyText } from '../../protocol/messages';
import { cutText } from '../../protocol/pages';
import type { AttemptControl } from '../runtime/heartbeat';
import { appendToOwnStream, CHANNEL_PATIENCE_MS } from '../runtime/own-stream';
import { describeError } from '../runtime/retry';
import type { RetryState } from '../runtime/retry-state';
import type { WorkerState } from '../runtime/worker-state';
import { withBlanksJoined } from './read-reply';

/** Each heartbeat carries this much of the latest text. That is many seconds' worth, so a reader misses none. */
const TAIL_CHARS = 8000;

interface Source {
  content: Block[];
  retries: RetryState;
}

export class LivePublisher {
  private charsInHeartbeats = 0;
  /** What the channel has taken. After a failure it may have lost that too, so it gets everything again. */
  private appended?: ReplyText;
  private appendingSince?: number;
  private failedAt?: number;

  constructor(
    private readonly worker: WorkerState,
    private readonly request: AskRequest,
  ) {}

  /** Call it often. The first call announces the attempt on the channel, and the others send only new text. */
  publish(source: Source, control: AttemptControl): void {
    const { channel, heartbeatIntervalMs } = this.worker;
    const intervalMs = this.textIntervalMs;
    if (!channel && intervalMs === undefined) return;
    const written = textOf(source);
    const mayAppend =
      this.appendingSince === undefined && performance.now() - (this.failedAt ?? -Infinity) >= CHANNEL_PATIENCE_MS;
    if (mayAppend && (!this.appended || lengthOf(written) > lengthOf(this.appended))) void this.append(source, written);
    if (intervalMs === undefined || lengthOf(written) <= this.charsInHeartbeats) return;
    control.hurryHeartbeat(this.charsInHeartbeats === 0 ? 0 : (heartbeatIntervalMs ?? intervalMs));
    this.charsInHeartbeats = lengthOf(written);
  }

  /** The most that a reader may have seen. It is cut to fit an activity's result. */
  shown(source: Source): ReplyText {
    const { text, thinking } = textOf(source);
    return wellFormed({ text: cutText(text, LONGEST_ASIDE_CHARS), thinking: cutText(thinking, LONGEST_ASIDE_CHARS) });
  }

  heartbeatDetails(source: Source): LiveReply {
    const written = textOf(source);
    const intervalMs = this.textIntervalMs;
    return { ...this.piece(source, written, (kind) => written[kind].length - TAIL_CHARS), intervalMs };
  }

  /** How often new text is worth a heartbeat. If it never is, it still goes with those that keep the attempt alive. */
  private get textIntervalMs(): number | undefined {
    const { channel, heartbeatIntervalMs } = this.worker;
    const isStalled = performance.now() - (this.appendingSince ?? Infinity) >= CHANNEL_PATIENCE_MS;
    const channelWorks = channel && this.failedAt === undefined && !isStalled;
    return heartbeatIntervalMs ?? (this.request.unwatched || channelWorks ? undefined : HEARTBEAT_NEWS_MS);
  }

  private async append(source: Source, written: ReplyText): Promise<void> {
    if (!this.worker.channel) return;
    const piece = this.piece(source, written, (kind) => this.appended?.[kind].length ?? 0);
    this.appendingSince = performance.now();
    try {
      await appendToOwnStream(this.worker, piece);
      [this.appended, this.failedAt] = [written, undefined];
    } catch (error) {
      if (this.failedAt === undefined)
        log.debug('The channel failed, so live text goes by heartbeat', { reason: describeError(error) });
      [this.appended, this.failedAt] = [undefined, performance.now()];
    }
    this.appendingSince = undefined;
  }

  private piece({ retries }: Source, written: ReplyText, startOf: (kind: keyof ReplyText) => number): LiveReply {
    const { turnId, step, seq } = this.request;
    return {
      turnId,
      step,
      seq,
      attempt: Context.current().info.attempt,
      failures: retries.failures,
      reason: retries.reason,
      text: tailOf(written.text, startOf('text')),
      thinking: tailOf(written.thinking, startOf('thinking')),
    };
  }
}

function textOf({ content }: Source): ReplyText {
  const { text, thinking } = replyText(withBlanksJoined(content));
  // If a text ends in half a surrogate pair, hold that half back until the rest arrives.
  const whole = (part: string): string => (/[\ud800-\udbff]/.test(part.slice(-1)) ? part.slice(0, -1) : part);
  return { text: whole(text), thinking: whole(thinking) };
}

function lengthOf({ text, thinking }: ReplyText): number {
  return text.length + thinking.length;
}

function tailOf(text: string, from: number): Tail | undefined {
  const start = Math.max(from, 0);
  const offset = start > 0 && (text.codePointAt(start - 1) ?? 0) > 0xffff ? start + 1 : start;
  return offset < text.length ? { offset, text: text.slice(offset).toWellFormed() } : undefined;
}
