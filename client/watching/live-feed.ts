// Follows the text of one request to Claude: on the channel if there is one, and in its heartbeats whenever that is silent.
import type { Channel } from '../../protocol/channel';
import { ASK_ACTIVITY } from '../../protocol/internal/activities';
import type { LiveReply, Tail } from '../../protocol/internal/reads';
import { REQUEST_KEEP_ALIVE_MS } from '../../protocol/limits';
import type { ConversationWorkflow, Description } from '../conversation-workflow';
import { decodeHeartbeatDetails, type PendingActivity } from '../sdk/raw-heartbeat-details';
import { Deadline, jittered } from '../waiting';
import { followActivity } from './activity-stream';

const FASTEST_POLL_MS = 75;
/** For a request whose text has no heartbeats of its own. */
const DEFAULT_INTERVAL_MS = 1000;
/** After this long with nothing on the channel, it may be down. */
const CHANNEL_SILENCE_MS = 2000;

export function requestIn({ raw }: Description): PendingActivity | undefined {
  // A stopped request can stay pending beside the one that followed it, so take the newest.
  const requests = raw.pendingActivities?.filter(({ activityType }) => activityType?.name === ASK_ACTIVITY) ?? [];
  return requests.sort((a, b) => Number(a.activityId) - Number(b.activityId)).at(-1);
}

export interface FeedOwner {
  channel?: Channel;
  /** Resolves when the feed may poll. */
  mayPoll: () => Promise<void>;
  changed: () => void;
}

export class LiveFeed {
  /** The latest attempt's text from its start. A reader who came too late for the start has none of it. */
  reply?: LiveReply;
  /** How long the latest text took to write, and so how long it should take to show. */
  paceMs = 0;
  private readonly deadline = new Deadline('live text');
  private newsAt = performance.now();
  private newsFrom?: 'channel' | 'heartbeat';
  private intervalMs?: number;
  private pollAt = 0;
  /**
   * Pieces from the channel that lie beyond a lost one. The heartbeat that fills the gap is seconds old, so without
   * them no later piece would fit either.
   */
  private readonly beyondGap: LiveReply[] = [];

  constructor(
    private readonly workflow: ConversationWorkflow,
    private readonly description: Description,
    private readonly request: PendingActivity,
    private readonly owner: FeedOwner,
  ) {}

  /** Whether the description still has this feed's request as its newest. */
  isCurrent(description: Description): boolean {
    return (
      description.runId === this.description.runId && requestIn(description)?.activityId === this.request.activityId
    );
  }

  /** Resolves when the request or the feed has ended. */
  async run(): Promise<void> {
    const { deadline, owner, workflow } = this;
    if (owner.channel) void this.followChannel(owner.channel);
    try {
      for (let { description } = this; this.isCurrent(description); description = await workflow.describe(deadline)) {
        const activity = requestIn(description) as PendingActivity;
        // A codec that fails here must not fail the watch's readers. They get this text later.
        const details = await decodeHeartbeatDetails<LiveReply>(workflow.client, workflow.id, activity).catch(
          () => undefined,
        );
        this.intervalMs = details?.intervalMs;
        if (!details || !this.take(details, 'heartbeat'))
          this.pollAt = Math.max(this.pollAt, performance.now() + this.quietMs());
        for (const piece of this.beyondGap.splice(0)) this.takeEntry(piece);
        do {
          await deadline.sleep(Math.max(this.pollAt - performance.now(), 0));
          if (performance.now() >= this.pollAt) await deadline.race(owner.mayPoll);
        } while (performance.now() < this.pollAt);
      }
    } catch (error) {
      if (!deadline.signal.aborted) throw error;
    }
  }

  end(): void {
    this.deadline.end();
  }

  private followChannel(channel: Channel): Promise<void> {
    const source = { workflow: this.workflow, runId: this.description.runId, activity: this.request };
    return followActivity<LiveReply>(channel, source, this.deadline, (piece) => this.takeEntry(piece));
  }

  private takeEntry(piece: LiveReply): void {
    this.take(piece, 'channel');
    const { reply } = this;
    const isBeyond = (kind: 'text' | 'thinking'): boolean =>
      (piece[kind]?.offset ?? 0) > (reply?.[kind]?.text.length ?? 0);
    if (piece.attempt === reply?.attempt && (isBeyond('text') || isBeyond('thinking'))) this.beyondGap.push(piece);
  }

  /** The longer nothing has changed, the longer we wait. A change is then late by a third of that time at most. */
  private quietMs(): number {
    const shortest = this.newsFrom === 'channel' ? CHANNEL_SILENCE_MS : FASTEST_POLL_MS;
    const longest = 3 * (this.intervalMs ?? DEFAULT_INTERVAL_MS);
    return jittered(Math.max(Math.min((performance.now() - this.newsAt) / 3, longest), shortest));
  }

  /**
   * Adds a piece that continues what we have. Pieces may be lost, repeated or out of order. Says whether the piece
   * shows that text is flowing, in which case the next poll has been planned.
   */
  private take(piece: LiveReply, from: 'channel' | 'heartbeat'): boolean {
    const { reply } = this;
    // The heartbeats of a request that shows no text, such as a summary, name no turn.
    if (piece.turnId === undefined || (reply && (piece.attempt < reply.attempt || piece.failures < reply.failures)))
      return false;
    const before = reply?.attempt === piece.attempt && reply.failures === piece.failures ? reply : undefined;
    const joined = { ...piece, text: join(before?.text, piece.text), thinking: join(before?.thinking, piece.thinking) };
    const hasGrown = joined.text !== before?.text || joined.thinking !== before?.thinking;
    if (before && !hasGrown) return false;
    this.reply = joined;
    const now = performance.now();
    const isFirstText = !before?.text && !before?.thinking;
    const tookMs = piece.intervalMs ?? Math.min(now - this.newsAt, REQUEST_KEEP_ALIVE_MS);
    this.paceMs = from === 'channel' || isFirstText ? 0 : tookMs;
    this.owner.changed();
    if (from === 'heartbeat' && !hasGrown) return false;
    [this.newsAt, this.newsFrom] = [now, from];
    this.pollAt = now + (from === 'channel' ? CHANNEL_SILENCE_MS : (piece.intervalMs ?? DEFAULT_INTERVAL_MS));
    return true;
  }
}

function join(whole: Tail | undefined, tail: Tail | undefined): Tail | undefined {
  const text = whole?.text ?? '';
  const more = tail && tail.offset <= text.length ? tail.text.slice(text.length - tail.offset) : '';
  return more === '' ? whole : { offset: 0, text: text + more };
}
