import type { Delegation } from '../../protocol/internal/input';
import type { Problem } from '../../protocol/public';
import { addUsage, costOf, countTokens, type Prices, type Usage } from '../../protocol/usage';
import type { Conversation, Step } from '../state/conversation';

export function charge({ conversation, turn }: Step, usage: Usage): void {
  turn.usage = addUsage(turn.usage, usage);
  conversation.usage = addUsage(conversation.usage, usage);
}

export function spent(conversation: Conversation, usage: Usage): { usage: Usage; cost?: number } {
  const prices = pricesOf(conversation);
  return prices ? { usage, cost: costOf(usage, prices) } : { usage };
}

/** Checked before each request, so a step is never cut in two and a finished answer is never thrown away. */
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
export function remainingBudget({ conversation, definition: { limits }, turn }: Step): Omit<Delegation, 'depth'> {
  const inherited = conversation.start.delegation;
  const left = (used: number, ...budgets: (number | undefined)[]): number | undefined => {
    const set = budgets.filter((budget) => budget !== undefined);
    return set.length > 0 ? Math.min(...set) - used : undefined;
  };
  return {
    maxTokens: left(countTokens(turn.usage), limits.maxTokens, inherited?.maxTokens),
    maxCost: left(spent(conversation, turn.usage).cost ?? 0, limits.maxCost, inherited?.maxCost),
    prices: pricesOf(conversation),
  };
}

function pricesOf({ definition, start }: Conversation): Prices | undefined {
  const inherited = start.delegation?.prices;
  return inherited || definition?.prices ? { ...definition?.prices, ...inherited } : undefined;
}
