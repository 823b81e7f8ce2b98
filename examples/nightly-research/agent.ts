import { defineAgent } from 'durable-claude';
import { z } from 'zod';

const Briefing = z.object({
  headline: z.string(),
  findings: z.array(z.object({ claim: z.string(), source: z.url() })),
});

export type Briefing = z.infer<typeof Briefing>;

// #region batch
export const researcher = defineAgent({
  name: 'researcher',
  system: 'You research a topic for a morning briefing. Report only what a source you opened supports.',
  tools: [{ type: 'web_search_20250305', name: 'web_search', max_uses: 10 }],
  output: Briefing,
  // Half price. If a batch is slow, the request is made live, so that the briefing is still ready by morning.
  batch: { within: '1 hour' },
  limits: { maxSteps: 20, maxTokens: 500_000 },
});
// #endregion
