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

/** What is left of the turn's own budget or of its caller's, whichever is less. */
export function remainingBudget({ conversation, definition: { limits }, turn }: Step): Budget {
  const inherited = conversation.state.start.delegation;
  const left = (used: number, ...budgets: (number | undefined)[]): number | undefined => {
    const set = budgets.filter((budget) => budget !== undefined);
    return set.length > 0 ? Math.min(...set) - used : undefined;
  };
  return {
    maxTokens: left(countTokens(turn.usage), limits.maxTokens, inherited?.maxTokens),
    maxCost: left(conversation.withCost(turn.usage).cost ?? 0, limits.maxCost, inherited?.maxCost),
    prices: conversation.prices,
  };
}
