// Whatever a tool reads stays in Temporal's history, so tools must never read an API key.
import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import type { BetaRunnableTool } from '@anthropic-ai/sdk/lib/tools/BetaRunnableTool';
import { ToolError } from '../../agent';

/** `.env`, `.env.local`, `.envrc`, `prod.env` and the embedded server's folder, at any depth. */
const PRIVATE = /(^|[\\/])(\.env(rc)?(\.[^\\/]*)?|[^\\/]*\.env|\.durable-claude)([\\/]|$)/i;
const KEY_VARIABLES = ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN', 'TEMPORAL_API_KEY'];

/** Keeps one of the SDK's file tools away from private files, and keys out of whatever else it reads. */
export function guarded(tool: BetaRunnableTool, folder: string): BetaRunnableTool {
  return {
    ...tool,
    // Checking here too means that nobody is asked to approve a call that would fail.
    parse: (input) => checkNotPrivate(tool.parse(input), folder),
    async run(input, context) {
      const result = await tool.run(checkNotPrivate(input, folder), context);
      if (typeof result !== 'string') return result;
      return withoutKeys(tool.name === 'glob' || tool.name === 'grep' ? publicMatches(result, folder) : result);
    },
  };
}

function checkNotPrivate<Input>(input: Input, folder: string): Input {
  const { file_path, path } = (input ?? {}) as Record<string, unknown>;
  for (const given of [file_path, path].filter((each) => typeof each === 'string')) {
    const absolute = resolve(folder, given);
    if ([absolute, followLinks(absolute)].some((each) => PRIVATE.test(relative(folder, each)))) {
      throw new ToolError(`${given} may hold secrets, and is out of reach`);
    }
  }
  return input;
}

function followLinks(path: string): string {
  if (existsSync(path) || dirname(path) === path) return realpathSync.native(path);
  return join(followLinks(dirname(path)), basename(path));
}

// A line is `path`, `path:number:text`, or `number:text` if one file was searched.
function publicMatches(output: string, folder: string): string {
  const lines = output
    .split('\n')
    .map((line) => (line.startsWith(folder + sep) ? line.slice(folder.length + 1) : line));
  return (
    lines.filter((line) => line !== '' && !PRIVATE.test(line.replace(/(^|:)\d+:.*/s, ''))).join('\n') || 'no matches'
  );
}

function withoutKeys(text: string): string {
  const keys = KEY_VARIABLES.map((name) => process.env[name]?.trim() ?? '').filter((key) => key.length >= 8);
  return keys
    .reduce((safe, key) => safe.replaceAll(key, '[redacted]'), text)
    .replace(/sk-ant-[\w-]{20,}/g, '[redacted]');
}
