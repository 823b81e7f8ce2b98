import { priceOf, type Prices } from '../protocol/usage';
import { assertNoUnknownKeys } from './definition-checks';
import type { Agent } from './types';

/** The name that replies give a model: without Bedrock's region, vendor and version, or Vertex's `@`. */
export function plainModelName(model: string): string {
  return model
    .replace(/^.*anthropic\.(?=claude)/, '')
    .replace(/-v\d+(:\w+)*$/, '')
    .replace('@', '-');
}

/** Fills in the API's usual ratios, and lists each price under the name that replies will give too. */
export function resolvePrices(prices: Prices): Prices {
  const resolved: Prices = {};
  for (const [model, price] of Object.entries(prices)) {
    const { input, output, cacheWrite = input * 1.25, cacheWrite1h = input * 2, cacheRead = input / 10 } = price;
    resolved[model] = { input, output, cacheWrite, cacheWrite1h, cacheRead, webSearch: price.webSearch ?? 10 };
    resolved[plainModelName(model)] ??= resolved[model];
  }
  return resolved;
}

/** `models` are those of the agent and its sub-agents, whose costs all count toward its `maxCost`. */
export function checkPrices({ prices = {}, limits }: Agent, models: string[]): void {
  for (const [model, price] of Object.entries(prices)) {
    const { input, output, cacheRead = 0, cacheWrite = 0, cacheWrite1h = 0, webSearch = 0, ...unknown } = price;
    assertNoUnknownKeys(unknown, 'the price');
    const amounts = [input, output, cacheRead, cacheWrite, cacheWrite1h, webSearch];
    if (!amounts.every((amount) => Number.isFinite(amount) && amount >= 0)) {
      throw new Error(`the prices of ${model} must be numbers: { input, output } for a million tokens.`);
    }
  }
  if (limits.maxCost === undefined) return;
  const resolved = resolvePrices(prices);
  const unpriced = models.find((model) => !priceOf(model, resolved) && !priceOf(plainModelName(model), resolved));
  if (unpriced) throw new Error(`limits.maxCost needs prices for ${unpriced}.`);
}
