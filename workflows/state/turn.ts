import type { Reply } from '../../protocol/internal/activities';
import type { Limits } from '../../protocol/internal/definition';
import { isCall, type Citation } from '../../protocol/messages';
import type { ConversationState, EndedTurn, Problem } from '../../protocol/public';
import { addUsage, type Usage } from '../../protocol/usage';
import type { ReadOnly } from './read-only';

/** The ways in which a step can fail to move the turn on. Each has a limit. */
type Setback = 'discards' | 'pauses' | 'overflows' | 'invalidOutputs';

export type PendingBatch = Readonly<NonNullable<ConversationState['batch']> & { estimate: Usage }>;

/** The running turn, as other code sees it: it can read the fields, and must call a method to change one. */
export type Turn = ReadOnly<TurnState>;

/** Every field is part of the saved state. */
export class TurnState {
  /** The messages that this turn answers: its own, and those that steered it. */
  messageIds: readonly string[] = [];
  /** Its replies in the transcript so far. */
  steps = 0;
  /** The latest step that readers have been told of. A step that is tried again is not announced again. */
  announcedStep = 0;
  /** What Claude wrote last. */
  text = '';
  citations?: readonly Citation[];
  files?: readonly string[];
  usage: Usage = {};
  /** Requests in a row that broke off and may have been billed. */
  interruptions?: number;
  setbacks: Readonly<Record<Setback, number>> = { discards: 0, pauses: 0, overflows: 0, invalidOutputs: 0 };
  /** A higher `max_tokens` than the agent's, after a reply was cut off. */
  maxTokens?: number;
  /** The API has said that the transcript is too long. */
  mustCompact?: boolean;
  /** Claude gave no summary, so this turn asks for another only if it cannot go on without one. */
  compactionPostponed?: boolean;
  /** The token that resumes a paused reply. It is valid only for this revision of the transcript. */
  resumption?: Readonly<{ token: string; revision: number }>;
  stopped?: boolean;
  /** A hook or a tool threw `Decline` during a call. The turn ends when the step's calls have. */
  declined?: Readonly<Problem>;
  /** The fallback model that has the rest of the turn. */
  fallback?: string;
  /** The batch that has the running step's request. */
  batch?: PendingBatch;
  /** When the running step's first batch was made. */
  batchingSince?: number;
  /** The steps in which Claude tried to hand the conversation off. */
  handOffSteps?: readonly number[];
  /** The budgets of the agents that have handed this turn off. They still hold. */
  formerLimits?: readonly Readonly<Pick<Limits, 'maxTokens' | 'maxCost'>>[];

  constructor(
    readonly id: string,
    readonly origin?: EndedTurn['origin'],
  ) {}

  addMessage(id: string): void {
    this.messageIds = [...this.messageIds, id];
  }

  stop(): void {
    this.stopped = true;
  }

  decline(message: string): void {
    this.declined ??= { code: 'declined', message };
  }

  setBatch(batch: PendingBatch | undefined): void {
    this.batch = batch;
  }

  noteBatching(now: number): void {
    this.batchingSince ??= now;
  }

  setFallback(model: string | undefined): void {
    this.fallback = model;
  }

  /** Returns how many the turn has now had. */
  countHandOff(step: number): number {
    return (this.handOffSteps = [...(this.handOffSteps ?? []), step]).length;
  }

  keepWithin({ maxTokens, maxCost }: Pick<Limits, 'maxTokens' | 'maxCost'>): void {
    this.formerLimits = [...(this.formerLimits ?? []), { maxTokens, maxCost }];
  }

  announce(step: number): void {
    this.announcedStep = step;
  }

  addUsage(usage: Usage): void {
    this.usage = addUsage(this.usage, usage);
  }

  setText(text: string, citations?: readonly Citation[]): void {
    this.text = text;
    this.citations = citations;
  }

  /** Returns how many of that kind the turn has now had. */
  countSetback(kind: Setback): number {
    this.setbacks = { ...this.setbacks, [kind]: this.setbacks[kind] + 1 };
    return this.setbacks[kind];
  }

  countInterruption(): number {
    return (this.interruptions = (this.interruptions ?? 0) + 1);
  }

  resetInterruptions(): void {
    this.interruptions = undefined;
  }

  raiseMaxTokens(maxTokens: number): void {
    this.maxTokens = maxTokens;
  }

  setMustCompact(mustCompact: boolean): void {
    this.mustCompact = mustCompact;
  }

  postponeCompaction(): void {
    this.compactionPostponed = true;
  }

  dropResumption(): void {
    this.resumption = undefined;
  }

  /** A reply has entered that revision of the transcript, so the setbacks on the way to it no longer count. */
  completeStep({ stopReason, content, resumeToken, files }: Reply, revision: number): void {
    const isPause = stopReason !== 'end_turn' && stopReason !== 'stop_sequence' && !content.some(isCall);
    this.steps++;
    if (files) this.files = [...(this.files ?? []), ...files];
    this.resetInterruptions();
    this.maxTokens = undefined;
    this.batchingSince = undefined;
    this.resumption = resumeToken === undefined ? undefined : { token: resumeToken, revision };
    this.setbacks = { ...this.setbacks, discards: 0, overflows: 0, pauses: isPause ? this.setbacks.pauses + 1 : 0 };
  }
}
