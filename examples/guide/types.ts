import { defineAgent, defineTool } from 'durable-claude';
import type { AgentClient } from 'durable-claude/client';
import { z } from 'zod';

// #region agent
export const ledger = defineAgent({
  name: 'ledger',
  context: z.object({ tenant: z.string() }),
  tools: [
    defineTool({
      name: 'company',
      description: "Call this for the name of the user's company.",
      input: z.object({}),
      run: (_input, { context }) => context.tenant, // a string
    }),
  ],
});

export async function askLedger(agents: AgentClient, tenant: string, message: string): Promise<string> {
  const { text } = await agents.run<typeof ledger>('ledger', { message, context: { tenant } });
  return text;
}
// #endregion
