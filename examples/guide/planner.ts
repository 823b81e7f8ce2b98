import { defineAgent, subAgent } from 'durable-claude';
import type { AgentClient } from 'durable-claude/client';
import { z } from 'zod';
import { weather } from '../weather/agent';

// #region agent
export const planner = defineAgent({
  name: 'planner',
  system: 'Decide whether an event can be held outdoors.',
  tools: [subAgent(weather, { description: 'Call this to have the weather looked up.' })],
  output: z.object({ outdoors: z.boolean(), why: z.string() }),
});

export async function canBeOutdoors(agents: AgentClient, event: string): Promise<boolean> {
  const { output } = await agents.run<typeof planner>('planner', { message: event });
  return output.outdoors;
}
// #endregion
