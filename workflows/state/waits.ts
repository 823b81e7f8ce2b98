import type { ToolRequest } from '../../protocol/internal/activities';
import { digestOf } from '../../protocol/internal/outline';
import { idOf, type Answer, type Settlement, type Verdict, type WaitRequest } from '../../protocol/internal/waits';
import { jsonBytes, MAX_WAITING_BYTES, MAX_WAITS } from '../../protocol/limits';
import { canonicalJson } from '../../protocol/messages';
import type { Approval, Decision, DecisionInput, Waiting } from '../../protocol/public';

const KEPT_VERDICTS = 1000;
/** Of the edited inputs in the kept decisions, which the `state` query and every rollover carry. */
const KEPT_EDIT_BYTES = 512 * 1024;

/** A call that waits. Only one in the background outlives its step, and so crosses a rollover. */
export interface Wait {
  request: WaitRequest;
  /** The answers that are still to be checked, in the order in which they came. */
  answers: Answer[];
  verdict?: Decision | Settlement;
  /** For a call in the background whose outcome must go through `wrapCall`. */
  wrap?: ToolRequest;
}

/** What is kept of a wait for a result once it is over. `digest` tells a repeat of its answer from another answer. */
export interface Settled {
  id: string;
  verdict: Settlement['verdict'];
  digest?: string;
}

export interface SavedWaits {
  decisions: Decision[];
  waits?: Wait[];
  settled?: Settled[];
}

export function callOf({ request }: Wait): Approval | Waiting {
  return 'waiting' in request ? request.waiting : request.approval;
}

export function digestOfAnswer(answer: Answer): string {
  return digestOf(canonicalJson(answer));
}

/** The calls that wait, and how the latest ones ended. The first verdict on a call stands. */
export class Waits {
  private readonly open: Wait[];
  private readonly settled: Settled[];
  private readonly refusals = new WeakMap<Answer, string>();
  /** In a sub-agent: the verdicts that its parent has sent down. */
  private readonly fromParent = new Map<string, Verdict>();
  private readonly listedAbove = new Set<string>();

  constructor(
    private readonly saved: SavedWaits,
    private readonly statusChanged: () => void,
  ) {
    this.open = saved.waits ??= [];
    this.settled = saved.settled ??= [];
  }

  /** Includes those that have a verdict which their call has yet to act on. */
  get all(): readonly Readonly<Wait>[] {
    return this.open;
  }

  get approvals(): Readonly<Approval>[] {
    return this.open.flatMap(({ request, verdict }) => (verdict || 'waiting' in request ? [] : [request.approval]));
  }

  get waiting(): Readonly<Waiting>[] {
    return this.open.flatMap(({ request, verdict }) => (!verdict && 'waiting' in request ? [request.waiting] : []));
  }

  get decisions(): readonly Readonly<Decision>[] {
    return this.saved.decisions;
  }

  /** Whether something has come for a call that has not yet taken effect. */
  get hasNews(): boolean {
    return this.open.some(({ answers, verdict }) => answers.length > 0 || verdict);
  }

  hasRoomFor(call: Waiting): boolean {
    const calls = [...this.waiting, call];
    return calls.length <= MAX_WAITS && inputBytes(calls) <= MAX_WAITING_BYTES;
  }

  /** A wait that has no verdict yet. */
  find(id: string): Readonly<Wait> | undefined {
    return this.undecided(id);
  }

  decisionOn(id: string): Readonly<Decision> | undefined {
    return this.saved.decisions.find((decision) => decision.id === id);
  }

  settlementOf(id: string): Readonly<Settled> | undefined {
    return this.settled.find((settled) => settled.id === id);
  }

  begin(request: WaitRequest, wrap?: ToolRequest): Readonly<Wait> {
    const wait: Wait = { request, answers: [], wrap };
    this.open.push(wait);
    this.statusChanged();
    return wait;
  }

  /** Returns the answer as it is kept, which is an earlier one if this repeats it. */
  addAnswer(answer: Answer): Answer {
    const answers = this.undecided(answer.id)?.answers ?? [];
    const digest = digestOfAnswer(answer);
    const earlier = answers.find((each) => digestOfAnswer(each) === digest);
    if (!earlier) answers.push(answer);
    return earlier ?? answer;
  }

  isPending(answer: Answer): boolean {
    return this.undecided(answer.id)?.answers.includes(answer) === true;
  }

  /** The call goes on waiting. */
  refuse(answer: Answer, reason: string): void {
    this.refusals.set(answer, reason);
    const wait = this.undecided(answer.id);
    if (!wait) return;
    wait.answers = wait.answers.filter((each) => each !== answer);
    if ('waiting' in wait.request) wait.request.waiting.refused = reason;
  }

  refusalOf(answer: Answer): string | undefined {
    return this.refusals.get(answer);
  }

  /** Returns the earlier decision, if there is one. */
  decide({ id, by, reason }: DecisionInput, verdict: Decision['verdict'], input?: unknown): Readonly<Decision> {
    const earlier = this.decisionOn(id);
    if (earlier) return earlier;
    const wait = this.undecided(id) as Wait;
    const decision: Decision = {
      id,
      tool: callOf(wait).tool,
      verdict,
      by,
      reason,
      at: new Date().toISOString(),
      input,
    };
    wait.verdict = decision;
    const { decisions } = this.saved;
    keep(decisions, decision);
    for (let bytes = input === undefined ? 0 : inputBytes(decisions); bytes > KEPT_EDIT_BYTES;)
      bytes -= inputBytes(decisions.splice(0, 1));
    return decision;
  }

  settle(settlement: Settlement, answer?: Answer): void {
    const { id, verdict } = settlement;
    const wait = this.undecided(id);
    if (!wait) return;
    Object.assign(wait, { verdict: settlement, answers: [] });
    keep(this.settled, { id, verdict, digest: answer && digestOfAnswer(answer) });
  }

  /** Whatever has come for the call, it will have no outcome. */
  withdraw(id: string): void {
    this.settle({ id, verdict: 'withdrawn' });
    const wait = this.open.find(({ request }) => idOf(request) === id);
    if (wait) wait.verdict = { id, verdict: 'withdrawn' };
  }

  /** The call has acted on its verdict, or was stopped before there was one. */
  end(wait: Readonly<Wait>): void {
    if ('waiting' in wait.request) this.settle({ id: idOf(wait.request), verdict: 'withdrawn' });
    this.open.splice(this.open.indexOf(wait), 1);
    this.statusChanged();
  }

  /** Brings every expiry closer, as if that much time had passed. */
  advance(ms: number): void {
    for (const call of this.open.map(callOf))
      call.expiresAt &&= new Date(Date.parse(call.expiresAt) - ms).toISOString();
  }

  noteListedAbove(id: string): void {
    this.listedAbove.add(id);
  }

  isListedAbove(id: string): boolean {
    return this.listedAbove.has(id);
  }

  receiveFromParent(verdict: Verdict): void {
    this.fromParent.set(verdict.id, verdict);
  }

  hasFromParent(id: string): boolean {
    return this.fromParent.has(id);
  }

  takeFromParent(id: string): Verdict {
    const verdict = this.fromParent.get(id) as Verdict;
    this.fromParent.delete(id);
    this.listedAbove.delete(id);
    return verdict;
  }

  private undecided(id: string): Wait | undefined {
    return this.open.find(({ request, verdict }) => !verdict && idOf(request) === id);
  }
}

function inputBytes(calls: readonly { input?: unknown }[]): number {
  return calls.reduce((sum, { input }) => sum + jsonBytes(input), 0);
}

function keep<T>(latest: T[], item: T): void {
  if (latest.push(item) > KEPT_VERDICTS) latest.shift();
}
