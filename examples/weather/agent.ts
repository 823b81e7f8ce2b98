import { defineAgent, defineTool, ToolError } from 'durable-claude';
import { z } from 'zod';
import { SAMPLE_PRICES, SAMPLE_WEATHER } from './sample-data';

// #region agent
const getWeather = defineTool({
  name: 'get_weather',
  description: 'Call this for the weather in a city.',
  input: z.object({ city: z.string().describe('Such as Paris') }),
  run: ({ city }) => lookUp(SAMPLE_WEATHER, city),
});

const getStockPrice = defineTool({
  name: 'get_stock_price',
  description: 'Call this for the price of a stock.',
  input: z.object({ ticker: z.string().describe('Such as AAPL') }),
  run: ({ ticker }) => lookUp(SAMPLE_PRICES, ticker),
});

export const weather = defineAgent({
  name: 'weather',
  system: 'Answer with the tools, and make independent calls together. Their figures are sample data: say so.',
  tools: [getWeather, getStockPrice],
});
// #endregion

function lookUp(table: Record<string, object>, name: string): object {
  const names = Object.keys(table);
  const known = names.find((each) => each.toLowerCase() === name.trim().toLowerCase());
  // Claude reads a ToolError, and the call is not retried.
  if (!known) throw new ToolError(`The sample data has no ${name}. It has ${names.join(', ')}.`);
  return { ...table[known], source: 'sample data, not live' };
}
