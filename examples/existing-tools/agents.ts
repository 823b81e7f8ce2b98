import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';
import { defineAgent, fromRunnableTool, mcpServer, type Agent } from 'durable-claude';
import { z } from 'zod';

// #region http
export function createBanker(url: string, token: string): Agent {
  const bank = mcpServer({
    name: 'bank',
    url,
    headers: { authorization: `Bearer ${token}` },
    timeout: '30s',
    perTool: { pay: { approval: true, atMostOnce: true } },
  });
  return defineAgent({ name: 'banker', tools: [bank] });
}
// #endregion

// #region runnable
const quoteDiscount = betaZodTool({
  name: 'quoteDiscount',
  description: 'Call this for a price after a discount.',
  inputSchema: z.object({ cents: z.int(), percent: z.number().max(100) }),
  run: ({ cents, percent }) => `${Math.round(cents * (1 - percent / 100))} cents`,
});

export const sales = defineAgent({
  name: 'sales',
  tools: [fromRunnableTool(quoteDiscount, { approval: { when: ({ percent }) => percent > 20 } })],
});
// #endregion

// #region server-tool
export const researcher = defineAgent({
  name: 'researcher',
  tools: [{ type: 'web_search_20260209', name: 'web_search', max_uses: 5 }],
});
// #endregion
