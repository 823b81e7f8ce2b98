// Follows what running calls report. It polls Temporal only while a call is known to put its progress in heartbeats.
import { TOOL_ACTIVITY } from '../../protocol/internal/activities';
import type { LiveProgress } from '../../protocol/internal/reads';
import type { ConversationWorkflow, Description } from '../conversation-workflow';
import { decodeHeartbeatDetails, type PendingActivity } from '../sdk/raw-heartbeat-details';
import { Deadline, jittered } from '../waiting';
import { followActivity } from './activity-stream';
import type { FeedOwner } from './live-feed';

/** A call that ends sooner than this is not worth a subscription to its stream. */
const LISTEN_AFTER_MS = 100;
const SLOWEST_POLL_MS = 4000;

interface Followed {
  /** Ends with the call. */
  deadline: Deadline;
  progress?: LiveProgress;
  /** As its latest heartbeat says. */
  intervalMs?: number;
}

export class ProgressFeed {
  /** By run and activity id. */
  private readonly calls = new Map<string, Followed>();
  private polling?: Deadline;
  private newsAt = -Infinity;

  constructor(
    private readonly workflow: ConversationWorkflow,
    private readonly owner: FeedOwner & { fail: (error: unknown) => void },
  ) {}

  /** The latest value of each running call that has reported one. */
  get latest(): LiveProgress[] {
    return [...this.calls.values()].flatMap(({ progress }) => progress ?? []);
  }

  /** Follows the calls that run as of this commit, and no others. */
  follow(description: Description | undefined): void {
    const running = callsIn(description);
    for (const [key, { deadline }] of this.calls) {
      if (running.has(key)) continue;
      deadline.end();
      this.calls.delete(key);
    }
    this.pollIfNeeded();
    if (!description) return;
    for (const [key, activity] of running) if (!this.calls.has(key)) this.add(key, description.runId, activity);
    void this.readHeartbeats(description);
  }

  private add(key: string, runId: string, activity: PendingActivity): void {
    const call = { deadline: new Deadline('progress') };
    this.calls.set(key, call);
    const { channel } = this.owner;
    if (!channel) return;
    const source = { workflow: this.workflow, runId, activity };
    call.deadline.sleep(LISTEN_AFTER_MS).then(
      () => followActivity<LiveProgress>(channel, source, call.deadline, (progress) => this.take(call, progress)),
      () => undefined,
    );
  }

  private async readHeartbeats(description: Description): Promise<void> {
    const { client, id } = this.workflow;
    for (const [key, activity] of callsIn(description)) {
      // A codec that fails here must not fail the watch's readers.
      const details = await decodeHeartbeatDetails<{ progress?: LiveProgress }>(client, id, activity).catch(
        () => undefined,
      );
      const call = this.calls.get(key);
      if (!call || !details?.progress) continue;
      call.intervalMs = details.progress.intervalMs;
      this.take(call, details.progress);
    }
    this.pollIfNeeded();
  }

  /** Values may be lost, repeated or out of order. */
  private take(call: Followed, progress: LiveProgress): void {
    const { attempt = 0, count = 0 } = call.progress ?? {};
    if (progress.attempt < attempt || (progress.attempt === attempt && progress.count <= count)) return;
    call.progress = progress;
    this.newsAt = performance.now();
    this.owner.changed();
  }

  private get intervalMs(): number {
    return Math.min(...[...this.calls.values()].map(({ intervalMs }) => intervalMs ?? Infinity));
  }

  private pollIfNeeded(): void {
    if (this.intervalMs === Infinity) {
      this.polling?.end();
      this.polling = undefined;
    } else if (!this.polling) {
      const deadline = (this.polling = new Deadline('progress'));
      this.poll(deadline).catch((error: unknown) => deadline.signal.aborted || this.owner.fail(error));
    }
  }

  /** One poll serves every call. The longer nothing has changed, the longer we wait. */
  private async poll(deadline: Deadline): Promise<void> {
    while (!deadline.signal.aborted) {
      const quietMs = Math.min((performance.now() - this.newsAt) / 3, SLOWEST_POLL_MS);
      await deadline.sleep(jittered(Math.max(this.intervalMs, quietMs)));
      await deadline.race(this.owner.mayPoll);
      await this.readHeartbeats(await this.workflow.describe(deadline));
    }
  }
}

function callsIn(description: Description | undefined): Map<string, PendingActivity> {
  const calls = description?.raw.pendingActivities?.filter(({ activityType }) => activityType?.name === TOOL_ACTIVITY);
  return new Map(calls?.map((activity) => [`${description?.runId} ${activity.activityId}`, activity]));
}
