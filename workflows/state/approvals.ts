import type { Approval, Decision, DecisionInput } from '../../protocol/public';

const KEPT_DECISIONS = 1000;

/** The calls that wait for a person, and the latest decisions. No call waits across a rollover. */
export class Approvals {
  private readonly waitingById = new Map<string, Approval>();
  /** In a sub-agent: the decisions that its parent has sent down. */
  private readonly fromParent = new Map<string, Decision>();

  constructor(
    private readonly saved: Decision[],
    private readonly statusChanged: () => void,
  ) {}

  get waiting(): Readonly<Approval>[] {
    return [...this.waitingById.values()];
  }

  get decisions(): readonly Readonly<Decision>[] {
    return this.saved;
  }

  find(id: string): Readonly<Approval> | undefined {
    return this.waitingById.get(id);
  }

  decisionOn(id: string): Readonly<Decision> | undefined {
    return this.saved.find((decision) => decision.id === id);
  }

  beginWait(approval: Approval): void {
    this.waitingById.set(approval.id, approval);
    this.statusChanged();
  }

  /** The first decision on a call stands, and is returned again for any later one. */
  decide({ id, by, reason }: DecisionInput, verdict: Decision['verdict']): Readonly<Decision> {
    const earlier = this.decisionOn(id);
    if (earlier) return earlier;
    const { tool } = this.waitingById.get(id) as Approval;
    const decision: Decision = { id, tool, verdict, by, reason, at: new Date().toISOString() };
    this.waitingById.delete(id);
    if (this.saved.push(decision) > KEPT_DECISIONS) this.saved.shift();
    return decision;
  }

  /** The call has seen its decision, or was stopped before there was one. */
  endWait(id: string): void {
    this.waitingById.delete(id);
    this.statusChanged();
  }

  receiveFromParent(decision: Decision): void {
    this.fromParent.set(decision.id, decision);
  }

  hasFromParent(id: string): boolean {
    return this.fromParent.has(id);
  }

  takeFromParent(id: string): Decision {
    const decision = this.fromParent.get(id) as Decision;
    this.fromParent.delete(id);
    return decision;
  }
}
