import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { DataConverter } from '@temporalio/common';
import { createJiti } from 'jiti';
import type { ClaudeClient } from '../activities/claude/client';
import { isAgent } from '../agent/agent';
import type { Agent } from '../agent/types';

export interface AgentsFile {
  agents: Agent[];
  dataConverter?: DataConverter;
  anthropic?: ClaudeClient;
}

/** Loads a TypeScript or JavaScript module, ESM or CommonJS, and collects every agent that it exports. */
export async function loadAgents(file: string): Promise<AgentsFile> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new Error(`There is no agents file at ${path}.`);

  const jiti = createJiti(path, { interopDefault: false, tsconfigPaths: true });
  const loaded = await jiti.import<{ default?: object } | undefined>(path).catch((cause: unknown) => {
    const reason = cause instanceof Error ? cause.message.split('\nRequire stack:')[0] : String(cause);
    throw new Error(`Could not load ${file}: ${reason}`, { cause });
  });
  // What a CommonJS module exports may arrive as the default export.
  const exported = { ...loaded?.default, ...loaded } as Omit<AgentsFile, 'agents'>;
  const agents = [...new Set([loaded, ...Object.values<unknown>(exported)].flat().filter(isAgent))];
  if (agents.length === 0) throw new Error(`${file} exports no agent. Export what defineAgent returns.`);
  return { agents, dataConverter: exported.dataConverter, anthropic: exported.anthropic };
}
