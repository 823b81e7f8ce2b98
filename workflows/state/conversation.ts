import type { CancellationScope } from '@temporalio/workflow';
import type { Reply, TurnReport } from '../../protocol/internal/activities';
import type { Outcome } from '../../protocol/internal/reads';
import type { StepFacts } from '../../protocol/internal/turn-facts';
import {
  citationsOf,
  describeContent,
  replyText,
  type Content,
  type Message,
  type ReplyText,
  type ResultBlock,
} from '../../protocol/messages';
import { FIRST_TURN, type EndedTurn, type Problem } from '../../protocol/public';
import { addUsage, costOf, type Prices, type Usage } from '../../protocol/usage';
import { hasFix } from '../runtime/fixes';
import { withFormerClaim } from './claims';
import { excerptOf } from './details';
import { Held } from './held';
import { inferTurns } from './infer-turns';
import { Journal, unanswered } from './journal';
import { afterCancellation, afterClose, afterFailure } from './life-cycle';
import { requestsOf, signedPrefix, type Change } from './pin';
import { Queue, type Incoming, type Queued } from './queue';
import type { ReadOnly } from './read-only';
import { ResultAllowance } from './result-allowance';
import type { BlockedTurn, SavedState } from './saved-state';
import { writeSnapshot, type Snapshot } from './snapshot';
import { SubAgents } from './sub-agents';
import { Transcript } from './transcript';
import { TurnState, type Turn } from './turn';
import { TurnLog } from './turn-log';
import { Uploads } from './uploads';
import { Waits, type SavedWaits } from './waits';

const KEPT_STOP_IDS = 100;

/** The saved fields that have no class of their own. */
type PlainFields = Omit<
  SavedState,
  'turn' | keyof SavedWaits | 'transcript' | 'queue' | 'journal' | 'turnLog' | 'uploads'
>;

/**
 * The one owner of a conversation's state. Other code reads it, and changes it only through the
 * methods of this class and of its parts.
 */
export class Conversation {
  readonly transcript: Transcript;
  readonly queue: Queue;
  readonly journal: Journal;
  readonly turnLog: TurnLog;
  readonly uploads: Uploads;
  readonly waits: Waits;

  private readonly saved: SavedState;
  /**
   * Publishes the status, which can write history. So adding, moving or removing a call breaks replay,
   * unless `patched` guards the change. The loop also publishes before each step.
   */
  private readonly statusChanged: () => void;

  // The fields below are not saved. At a rollover, only a background call's `wrapCall` can be using them, and the next
  // run starts that again.
  readonly subAgents: SubAgents;
  readonly resultAllowance = new ResultAllowance();
  readonly held = new Held();
  private results: ResultBlock[] = [];
  private stepScope?: CancellationScope;
  private rewinding = false;
  private opening?: { stopped?: boolean };

  constructor({ state, messages }: Snapshot, publishStatus: (conversation: Conversation) => void) {
    this.saved = state;
    this.statusChanged = () => publishStatus(this);
    this.turnLog = new TurnLog(state.turnLog);
    this.transcript = new Transcript(state.transcript, messages, this.turnLog);
    this.queue = new Queue(state.queue);
    this.journal = new Journal(state.journal, (turnId, event) => this.turnLog.noteEvent(turnId, event));
    this.uploads = new Uploads(state.uploads);
    this.waits = new Waits(state, this.statusChanged);
    this.subAgents = new SubAgents(this.statusChanged);
  }

  get state(): ReadOnly<PlainFields> {
    return this.saved;
  }

  get turn(): Turn | undefined {
    return this.saved.turn;
  }

  /** The saved state as lines of JSON. */
  snapshot(write = writeSnapshot): string[] {
    return write({ state: this.saved, messages: this.transcript.lines() });
  }

  // The life cycle

  /** Whether the workflow still waits for pages of its input. */
  get isOpening(): boolean {
    return this.opening !== undefined;
  }

  /** Whether the workflow should complete instead of beginning another turn. */
  get isOver(): boolean {
    const { start, lifeCycle, lastTurnId } = this.saved;
    if (lifeCycle.phase === 'ending' || lifeCycle.phase === 'closed') return true;
    if (start.oneTurn) return lastTurnId !== undefined;
    return lifeCycle.phase === 'closing' && this.queue.length === 0 && !this.waits.hasNews && !this.rewinding;
  }

  beginOpening(): void {
    this.opening = {};
  }

  /** Says whether a stop came for the message in the input meanwhile. */
  endOpening(): { stopped?: boolean } {
    const { opening = {} } = this;
    this.opening = undefined;
    return opening;
  }

  requestClose(): void {
    this.saved.lifeCycle = afterClose(this.saved.lifeCycle);
    this.statusChanged();
  }

  /** For a problem that every later message would have too. */
  fail(problem: Problem): void {
    this.saved.lifeCycle = afterFailure(this.saved.lifeCycle, problem);
  }

  cancel(): void {
    this.saved.lifeCycle = afterCancellation(this.saved.lifeCycle);
    this.stopTurn();
  }

  /** Fails each queued message with `problem`. */
  markClosed(problem: Problem): void {
    for (const queued of this.queue.take(() => true)) this.failQueued(queued, problem);
    this.saved.lifeCycle = { phase: 'closed' };
    this.statusChanged();
  }

  // The queue

  enqueue(message: Incoming): Problem | undefined {
    const problem = this.queue.add(message);
    if (this.queue.isCrowded && hasFix('crowded-queue')) this.statusChanged();
    return problem;
  }

  enqueueOutcome(outcome: Incoming): void {
    if (this.saved.lifeCycle.phase !== 'closed') this.queue.addOutcome(outcome);
  }

  /** For a message that has left the queue, and that Claude will never see. */
  failQueued(queued: Queued, problem: Problem): void {
    const { id, content } = queued;
    this.journal.failMessage(id, problem);
    this.turnLog.begin(queued, this.saved.start.agent);
    this.turnLog.addMessage(id, { id, beforeStep: 1 });
    this.turnLog.keepAside(id, content);
    this.turnLog.end(id, unanswered(problem), this.transcript.entries);
  }

  /** The transcript that a conversation starts with. */
  importMessages(messages: Message[]): void {
    for (const message of messages) this.transcript.append({ message });
    inferTurns(this.saved, (index) => messages[index] as Message);
  }

  // The pinned definition

  adopt({ definition, mark, claim }: ReadOnly<Change>): void {
    const { pin, start, formerClaims } = this.saved;
    if (claim) {
      if (claim.agent !== start.agent) pin.formerPrices = this.prices;
      this.saved.formerClaims = withFormerClaim(formerClaims, start, claim);
      this.saved.start = { ...start, agent: claim.agent, context: claim.context };
    }
    this.turn?.setFallback(undefined);
    if (pin.definition && requestsOf(pin.definition) !== requestsOf(definition)) this.turnLog.loseRequests('upgraded');
    if (pin.definition && signedPrefix(pin.definition) !== signedPrefix(definition)) this.transcript.dropThinking();
    if (pin.definition?.request.model !== definition.request.model) pin.contextWindow = undefined;
    this.transcript.restartAt(mark);
    Object.assign(pin, { definition, mark, sealed: definition.sealed, repin: false });
    this.statusChanged();
  }

  /** Sets or clears the definition that the running turn adopts at its next step. */
  setUpgrade(pinned: Change | undefined): void {
    this.saved.pin.upgrade = pinned;
  }

  repinIfUnanswered(): void {
    this.saved.pin.repin = !this.saved.pin.answered;
  }

  setSealed(sealed: boolean): void {
    this.saved.pin.sealed = sealed;
  }

  /** Without a model, goes back to the pinned one. One model cannot be sent another's thinking. */
  switchModel(fallback: string | undefined): void {
    const { pin } = this.saved;
    if (pin.fallback === fallback) return;
    Object.assign(pin, { fallback, contextWindow: undefined });
    this.transcript.dropThinking();
    this.turn?.dropResumption();
  }

  setContextWindow(tokens: number): void {
    this.saved.pin.contextWindow = tokens;
  }

  // Turns and steps

  /** Begins a turn for the next queued message, if there is one. */
  beginTurn(): Turn | undefined {
    const queued = this.queue.next();
    if (!queued) return undefined;
    const turn = (this.saved.turn = new TurnState(queued.id, queued.origin));
    this.turnLog.begin(queued, this.saved.start.agent);
    if (queued.stopped) turn.stop();
    this.addToTurn(turn, queued);
    return turn;
  }

  addToTurn(turn: Turn, { id, content, origin }: Queued): void {
    if (id !== turn.id) this.journal.join(id, turn.id);
    turn.addMessage(id);
    this.turnLog.addMessage(turn.id, { id, beforeStep: turn.steps + 1 });
    const place = { messageId: id, turn: this.turnLog.of(id)?.number };
    this.transcript.append({ message: { role: 'user', content }, ...place, fresh: true, checked: origin && true });
    this.saved.unpromptedTurns = origin && (this.saved.unpromptedTurns ?? 0) + 1;
    this.showMessage(content);
  }

  showMessage(content: Content): void {
    this.saved.exchange = { user: excerptOf(describeContent(content)), claude: '' };
  }

  /** Whether the message belongs to the turn that `stopTurn` would stop. */
  isCurrentMessage(id: string): boolean {
    if (this.opening && this.saved.start.oneTurn) return id === FIRST_TURN;
    return this.turn ? this.turn.messageIds.includes(id) : this.queue.first?.id === id;
  }

  /** Stops the running turn or, if none has begun, the one that is about to. */
  stopTurn(): void {
    if (this.opening && this.saved.start.oneTurn) this.opening.stopped = true;
    else if (this.turn) this.turn.stop();
    else this.queue.stopFirst();
    this.stepScope?.cancel();
  }

  rememberStop(stopId: string): void {
    this.saved.stopIds = [...(this.saved.stopIds ?? []).slice(1 - KEPT_STOP_IDS), stopId];
  }

  /** A stop cancels `scope`. */
  beginStep(scope: CancellationScope): void {
    this.stepScope = scope;
  }

  endStep(): void {
    this.stepScope = undefined;
    this.results = [];
    this.resultAllowance.reset();
    this.uploads.dropAbandoned(!this.waits.hasNews);
  }

  commitReply(turn: Turn, reply: Reply): void {
    const { saved, transcript } = this;
    const written = replyText(reply.content);
    transcript.appendReply(reply.content, reply.mark, reply.contextTokens, {
      turn: this.turnLog.of(turn.id)?.number,
      step: turn.steps + 1,
    });
    turn.completeStep(reply, transcript.revision);
    if (written.text) turn.setText(written.text, reply.cited && citationsOf(reply.content));
    this.journal.log(turn.id, { type: 'reply', step: turn.steps, ...written });
    this.turnLog.noteStep(turn.id, turn.steps, this.factsOf(turn, reply));
    saved.pin.answered = true;
    if (reply.container) saved.container = { ...reply.container, turnId: turn.id };
    if (saved.exchange) saved.exchange.claude = excerptOf(turn.text);
  }

  private factsOf(turn: Turn, { usage, files, contextTokens: tokens }: Reply): Partial<StepFacts> {
    const { definition, contextWindow = Infinity } = this.saved.pin;
    const window = Math.min(contextWindow, definition?.compaction.contextWindow ?? Infinity);
    return {
      ...this.withCost(usage),
      replied: true,
      repliedAt: new Date().toISOString(),
      model: turn.fallback ?? definition?.request.model,
      files,
      context: tokens === undefined ? undefined : { tokens, window },
    };
  }

  /** The transcript does not get it, but readers keep it. */
  keepStoppedReply(shown: ReplyText): void {
    const { turn } = this;
    if (!turn) return;
    if (shown.text) turn.setText(shown.text);
    this.journal.log(turn.id, { type: 'reply', step: turn.steps + 1, ...shown });
    this.turnLog.keepShown(turn.id, turn.steps + 1, shown);
  }

  /** The results of the running step's calls that have ended. They enter the transcript when all have. */
  get earlyResults(): readonly ResultBlock[] {
    return this.results;
  }

  addEarlyResult(result: ResultBlock): void {
    this.results.push(result);
  }

  setPartialSummary(summary: SavedState['partialSummary']): void {
    this.saved.partialSummary = summary;
    this.turn?.resetInterruptions();
  }

  dropContainer(): void {
    this.saved.container = undefined;
  }

  endTurn(turn: Turn, outcome: Outcome): void {
    this.journal.settle(turn.id, outcome);
    this.turnLog.end(turn.id, outcome, this.transcript.entries);
    Object.assign(this.saved, { turn: undefined, blocked: undefined, lastTurnId: turn.id });
  }

  setReportFor(ms: number): void {
    this.saved.pin.reportForMs = ms;
  }

  setEndedEarly(turns: EndedTurn[] | undefined): void {
    this.saved.endedEarly = turns;
  }

  addUnreported(report: TurnReport): void {
    (this.saved.unreported ??= []).push(report);
  }

  removeUnreported(report: TurnReport): void {
    this.saved.unreported = this.saved.unreported?.filter((each) => each !== report);
  }

  // Rewinds

  /** While a rewind is under way, no turn begins and the workflow does not roll over. */
  get isRewinding(): boolean {
    return this.rewinding;
  }

  setRewinding(rewinding: boolean): void {
    this.rewinding = rewinding;
  }

  noteDroppedTurns(): void {
    Object.assign(this.saved, { lastTurnId: this.turnLog.all.at(-1)?.id, exchange: undefined });
    this.statusChanged();
  }

  // Blocked turns

  block(blocked: BlockedTurn): void {
    this.saved.blocked = blocked;
  }

  /** Has a blocked turn try again now. It stays blocked if that fails too. */
  resume(): void {
    if (this.saved.blocked) this.saved.blocked.resumed = true;
    this.subAgents.unblockAll();
    this.statusChanged();
  }

  unblock(): void {
    if (!this.saved.blocked) return;
    this.saved.blocked = undefined;
    this.statusChanged();
  }

  setReportedBlock(reason: string | undefined): void {
    this.saved.reportedBlock = reason;
  }

  // Usage

  /** A sub-agent's costs are counted at its caller's prices, where the caller has any. */
  get prices(): Prices | undefined {
    const { pin, start } = this.saved;
    const [former, own, inherited] = [pin.formerPrices, pin.definition?.prices, start.delegation?.prices];
    return former || own || inherited ? { ...former, ...own, ...inherited } : undefined;
  }

  withCost(usage: Usage): { usage: Usage; cost?: number } {
    const { prices } = this;
    return prices ? { usage, cost: costOf(usage, prices) } : { usage };
  }

  charge(usage: Usage): void {
    this.turn?.addUsage(usage);
    this.saved.usage = addUsage(this.saved.usage, usage);
  }
}
