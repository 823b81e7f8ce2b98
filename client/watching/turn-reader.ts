import { AgentError } from '../../protocol/agent-error';
import type { LiveProgress, TurnLine } from '../../protocol/internal/reads';
import type { HistoryPosition } from '../../protocol/sdk/late-query';
import { isOpen, type ConversationWorkflow } from '../conversation-workflow';
import type { Deadline } from '../waiting';
import { hasSeen, type Commit } from './commits';
import type { RunningText } from './feed';
import type { TurnView, Watch, Watches } from './watch';

const REWOUND: TurnLine = {
  type: 'failure',
  failure: { code: 'stopped', message: 'A rewind dropped the turn.', text: '', usage: {}, steps: 0 },
};

/**
 * One caller's place in a turn, until its deadline ends. Hosted Temporal bills queries, so it sends one only after a
 * commit that it has not seen.
 */
export class TurnReader {
  /** The conversation has ended, and `next` has returned all that there is. */
  isFinished = false;
  private readonly watch: Watch;
  private version = 0;
  private commit?: Commit;
  private readAt?: HistoryPosition;
  private reuses?: number;

  constructor(
    watches: Watches,
    private readonly workflow: ConversationWorkflow,
    private readonly deadline: Deadline,
    private readonly view: TurnView,
    wantsText: boolean,
  ) {
    this.watch = watches.join(workflow, wantsText, deadline.signal);
    deadline.waitsOn = this.watch.deadline;
  }

  /** The running request's text. There is none while events that came before it are still unread. */
  get live(): RunningText | undefined {
    return this.watch.commit === this.commit ? this.watch.feed.text : undefined;
  }

  /** What the running calls have reported, on the same terms. */
  get progress(): LiveProgress[] {
    return this.watch.commit === this.commit ? this.watch.feed.progress : [];
  }

  /** Waits for any change, for `ms` at most, and returns the turn's lines if they may have changed. */
  async next(eventsAfter?: number, ms?: number): Promise<TurnLine[]> {
    const { watch, deadline } = this;
    await deadline.race((signal) => watch.changed(this.version, signal, ms));
    const { commit, version } = watch;
    const isNew = commit !== this.commit;
    [this.commit, this.version] = [commit, version];
    if (!commit || !isNew || hasSeen(this.readAt, commit)) return [];

    const read = await deadline.race(() => watch.read({ ...this.view, eventsAfter }));
    this.readAt = read?.at;
    const isUnknown = read?.values.length === 0;
    this.isFinished = !isOpen(isUnknown ? await this.workflow.describe(deadline) : commit.description);
    if (isUnknown && !this.isFinished) {
      const message = `The conversation has no message with the id ${JSON.stringify(this.view.id)}.`;
      throw new AgentError({ code: 'not_found', message });
    }
    const [first] = read?.values ?? [];
    // The id now belongs to another message, whose events are not this reader's.
    if (first?.type === 'turn' && (this.reuses ??= first.reuses ?? 0) !== (first.reuses ?? 0)) return [REWOUND];
    return (read?.values ?? []).filter((line) => line.type !== 'event' || line.seq > (eventsAfter ?? Infinity));
  }
}
