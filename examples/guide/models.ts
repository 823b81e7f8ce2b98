import { defineAgent } from 'durable-claude';

// #region agent
export const steady = defineAgent({
  name: 'steady',
  model: 'claude-sonnet-5-6',
  fallbackModels: ['claude-haiku-5-5'],
  params: { max_tokens: 8000 },
  // For a million tokens. Look up today's prices: these are only an example.
  prices: { 'claude-sonnet-5-6': { input: 3, output: 15 }, 'claude-haiku-5-5': { input: 1, output: 5 } },
  limits: { maxSteps: 20, maxCost: 0.5 },
});
// #endregion
