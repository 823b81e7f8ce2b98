import type { Delegation } from '../../protocol/internal/input';
import type { Problem } from '../../protocol/public';
import { countTokens } from '../../protocol/usage';
import type { Step } from './step';

export type Budget = Omit<Delegation, 'depth'>;

/** Budgets are checked before each request, so that no step is cut short and no finished answer is thrown away. */
export function overBudget(step: Step): Problem | undefined {
  const { maxSteps } = step.definition.limits;
  if (step.turn.steps >= maxSteps) {
    return { code: 'step_limit', message: `The turn took its ${maxSteps} steps (limits.maxSteps) without an answer.` };
  }
  const { maxTokens = Infinity, maxCost = Infinity } = remainingBudget(step);
  if (maxTokens <= 0) {
    const used = countTokens(step.turn.usage);
    return {
      code: 'token_limit',
      message: `The turn used ${used} tokens, which spends its budget (limits.maxTokens).`,
    };
  }
  if (maxCost <= 0) return { code: 'cost_limit', message: 'The turn has spent its budget (limits.maxCost).' };
  return undefined;
}

/** What is left of the least of the turn's budgets: its agent's, its caller's, and any before a hand-off. */
export function remainingBudget({ conversation, definition: { limits }, turn }: Step): Budget {
  const all = [limits, conversation.state.start.delegation ?? {}, ...(turn.formerLimits ?? [])] as Budget[];
  const left = (used: number, kind: 'maxTokens' | 'maxCost'): number | undefined => {
    const set = all.flatMap((budget) => budget[kind] ?? []);
    return set.length > 0 ? Math.min(...set) - used : undefined;
  };
  return {
    maxTokens: left(countTokens(turn.usage), 'maxTokens'),
    maxCost: left(conversation.withCost(turn.usage).cost ?? 0, 'maxCost'),
    prices: conversation.prices,
  };
}
