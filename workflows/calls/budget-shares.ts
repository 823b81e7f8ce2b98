import type { CallBlock } from '../../protocol/messages';
import { remainingBudget, type Budget } from '../step/budgets';
import type { Step } from '../step/step';

/** Divides what is left of a turn's budget evenly among the sub-agents of one reply. What one does not use comes back. */
export class BudgetShares {
  private readonly taken = new Set<Budget>();
  private notStarted: number;

  constructor(
    private readonly step: Step,
    calls: CallBlock[],
  ) {
    const subAgents = step.definition.tools.filter(({ subAgent }) => subAgent).map(({ name }) => name);
    // A definition from 0.1.0 does not say which tools are sub-agents, so any call may be one.
    this.notStarted = calls.filter(({ name }) => subAgents.length === 0 || subAgents.includes(name)).length;
  }

  take(): Budget {
    const left = remainingBudget(this.step);
    const sharers = this.step.definition.inOrder ? 1 : Math.max(this.notStarted--, 1);
    const shareOf = (kind: 'maxTokens' | 'maxCost'): number | undefined => {
      const total = left[kind];
      if (total === undefined) return undefined;
      return Math.max([...this.taken].reduce((free, share) => free - (share[kind] ?? 0), total) / sharers, 0);
    };
    const share = { ...left, maxTokens: shareOf('maxTokens'), maxCost: shareOf('maxCost') };
    this.taken.add(share);
    return share;
  }

  /** Call it once the sub-agent's usage has been charged. */
  release(share: Budget): void {
    this.taken.delete(share);
  }
}
