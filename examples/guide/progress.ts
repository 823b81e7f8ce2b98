import { defineTool } from 'durable-claude';
import type { Turn } from 'durable-claude/client';
import { z } from 'zod';

declare function importFile(name: string, signal: AbortSignal): Promise<void>;

// #region tool
export const importFiles = defineTool({
  name: 'importFiles',
  description: 'Call this to import files that the user has uploaded.',
  input: z.object({ names: z.array(z.string()) }),
  async run({ names }, call) {
    for (const [done, name] of names.entries()) {
      call.progress({ done, of: names.length });
      await importFile(name, call.signal);
    }
    return 'Imported.';
  },
});
// #endregion

export async function showWork(turn: Turn, show: (line: string) => void): Promise<void> {
  // #region reader
  for await (const event of turn.events({ subAgents: true })) {
    const who = event.subAgent?.agent ?? 'The assistant';
    if (event.type === 'call') show(`${who} calls ${event.tool}`);
    if (event.type === 'progress') show(`${event.tool}: ${JSON.stringify(event.data)}`);
  }
  // #endregion
}
