import * as fs from 'node:fs/promises';
import { dirname, relative, sep } from 'node:path';
import { resolvePath } from '@anthropic-ai/sdk/tools/agent-toolset/node';
import { defineTool, ToolError, type Tool } from 'durable-claude';
import { z } from 'zod';

const Path = z.string().describe("Relative to the project's folder");

export function fileTools(folder: string): Tool[] {
  const readFile = defineTool({
    name: 'readFile',
    description: 'Call this for the text of a file.',
    input: z.object({ path: Path }),
    run: async ({ path }) => fs.readFile(await locate(folder, path), 'utf8').catch(tellClaude),
  });

  const writeFile = defineTool({
    name: 'writeFile',
    description: 'Call this to create a file, or to replace the whole of its text.',
    input: z.object({ path: Path, content: z.string() }),
    approval: true,
    // Writing the whole file makes a repeat harmless, as appending would not.
    run: async ({ path, content }) => {
      const file = await locate(folder, path);
      await fs.mkdir(dirname(file), { recursive: true }).catch(tellClaude);
      await fs.writeFile(file, content).catch(tellClaude);
      return `Wrote ${path}.`;
    },
  });

  return [readFile, writeFile];
}

/** Follows links, and refuses what lies outside the folder. */
async function locate(folder: string, path: string): Promise<string> {
  const file = await resolvePath({ workdir: folder }, path);
  const parts = relative(await fs.realpath(folder), file).split(sep);
  // Whatever is read stays in Temporal's history, and .env is where keys live.
  if (parts.some((part) => part.startsWith('.'))) throw new ToolError(`${path} is hidden, and out of reach.`);
  return file;
}

/** A wrong path is Claude's to correct, so it is not retried. */
function tellClaude(error: Error): never {
  throw new ToolError(error.message);
}
