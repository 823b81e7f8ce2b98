import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { relative, resolve, sep } from 'node:path';
import type { DataConverter, PayloadCodec } from '@temporalio/common';
import { createJiti } from 'jiti';
import { z } from 'zod';
import type { ClaudeClient, ClientFor } from '../activities/claude/client';
import { isAgent } from '../agent/agent';
import type { Agent } from '../agent/types';
import { checkOptionsOf } from '../options/check';
import { callback, satisfying, store, text, withMethods } from '../options/values';
import type { Store } from '../protocol/store';
import type { ReplaySettings } from '../testing/replay/report';

export interface AgentsFile extends Pick<ReplaySettings, 'sameCall' | 'sameAnswer'> {
  agents: Agent[];
  dataConverter?: DataConverter;
  store?: Store;
  anthropic?: ClaudeClient | ClientFor;
}

/** Not strict, because a module may export anything else besides. */
const SETTINGS = z.object({
  dataConverter: z
    .strictObject({
      payloadCodecs: z
        .array(withMethods<PayloadCodec>('a codec, with encode and decode', 'encode', 'decode'))
        .optional(),
      payloadConverterPath: text.optional(),
      failureConverterPath: text.optional(),
      externalStorage: z.custom<DataConverter['externalStorage']>().optional(),
    })
    .optional(),
  anthropic: satisfying<ClaudeClient | ClientFor>(
    'a Claude client, or a function that returns one',
    (value) => typeof value === 'function' || typeof Object(value).beta?.messages?.stream === 'function',
  ).optional(),
  store: store.optional(),
  sameCall: callback<AgentsFile['sameCall']>().optional(),
  sameAnswer: callback<AgentsFile['sameAnswer']>().optional(),
});

/** Loads a TypeScript or JavaScript module, ESM or CommonJS, and collects every agent that it exports. */
export async function loadAgents(file: string): Promise<AgentsFile> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) throw new Error(`There is no agents file at ${path}.`);
  assertUtf8(path);

  const jiti = createJiti(path, { interopDefault: false, tsconfigPaths: true });
  const loadedBefore = new Set(Object.keys(jiti.cache));
  const loaded = await jiti.import<{ default?: object } | undefined>(path).catch((cause: unknown) => {
    const reason = cause instanceof Error ? cause.message.split('\nRequire stack:')[0] : String(cause);
    throw new Error(`Could not load ${file}: ${reason}`, { cause });
  });
  for (const imported of Object.keys(jiti.cache)) {
    if (!loadedBefore.has(imported) && isOwnSource(imported)) assertUtf8(imported);
  }
  // What a CommonJS module exports may arrive as the default export.
  const exported: Record<string, unknown> = { ...loaded?.default, ...loaded };
  const agents = [...new Set([loaded, ...Object.values(exported)].flat().filter(isAgent))];
  if (agents.length === 0) throw new Error(`${file} exports no agent. Export what defineAgent returns.`);
  const settings = checkOptionsOf(file, SETTINGS, exported);
  // Passing over it would leave every conversation in the clear.
  const misnamed = Object.keys(exported).find((name) => Object.hasOwn(Object(exported[name]), 'payloadCodecs'));
  if (misnamed && !settings.dataConverter)
    throw new Error(`${file} exports a data converter as ${misnamed}. Export it as dataConverter.`);
  return { ...settings, agents };
}

function isOwnSource(path: string): boolean {
  return /\.([cm]?[jt]sx?|json)$/.test(path) && !path.split(sep).includes('node_modules');
}

/** Node reads any source as UTF-8 and replaces what is not, which would change a prompt in silence. */
function assertUtf8(path: string): void {
  if (!isUtf8(readFileSync(path))) throw new Error(`${relative('.', path)} is not UTF-8 text. Save it as UTF-8.`);
}
