import type { Agent, Tool, ToolSource } from '../../agent/types';
import { listTools } from './sources';

/** The sources that may have a tool that the agent itself lacks. */
export function sourcesOf({ sources }: Agent, tool: string): ToolSource[] {
  return sources.filter(({ name }) => name === undefined || tool.startsWith(`${name}__`));
}

export async function findListed(
  sources: ToolSource[],
  tool: string,
  context: unknown,
  signal: AbortSignal,
): Promise<Tool | undefined> {
  for (const source of sources) {
    const found = (await listTools(source, context, signal)).find(({ name }) => name === tool);
    if (found) return found;
  }
  return undefined;
}
