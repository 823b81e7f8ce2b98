import { join } from 'node:path';
import { BetaLocalFilesystemMemoryTool, betaMemoryTool } from '@anthropic-ai/sdk/tools/memory/node';
import { defineAgent, fromRunnableTool, type Agent } from 'durable-claude';
import { z } from 'zod';

export function createCompanion(root: string): Agent<{ userId: string }> {
  // #region memory
  return defineAgent({
    name: 'companion',
    context: z.object({ userId: z.uuid() }),
    tools: [
      fromRunnableTool(async ({ context }) =>
        betaMemoryTool(await BetaLocalFilesystemMemoryTool.init(join(root, context.userId))),
      ),
    ],
  });
  // #endregion
}
