// Whatever a tool reads stays in Temporal's history and goes to Claude, so no tool may read a secret unasked.
import { join, relative, sep } from 'node:path';
import type { BetaRunnableTool } from '@anthropic-ai/sdk/lib/tools/BetaRunnableTool';
import { ToolError } from '../../agent';
import { hasSecretName, holdsPrivateKey, isOutOfReach, namesOf } from './secret-files';

const KEY_VARIABLES = ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN', 'TEMPORAL_API_KEY'];

/** Whether the call names a hidden file or a key. */
export function namesSecret(input: unknown, folder: string): boolean {
  return namesIn(input, folder).some((name) => hasSecretName(name) || holdsPrivateKey(join(folder, name)));
}

/** Keeps one of the SDK's file tools away from private files, and keys out of whatever else it reads. */
export function guarded(tool: BetaRunnableTool, folder: string): BetaRunnableTool {
  return {
    ...tool,
    // Checking here too means that nobody is asked to approve a call that would fail.
    parse: (input) => checkNotPrivate(tool.parse(input), folder),
    async run(input, context) {
      const result = await tool.run(checkNotPrivate(input, folder), context);
      if (typeof result !== 'string') return result;
      if (tool.name === 'glob') return matchesExcept(isOutOfReach, result, folder);
      return withoutKeys(tool.name === 'grep' ? matchesExcept(unaskedIn(input, folder), result, folder) : result);
    },
  };
}

function namesIn(input: unknown, folder: string): string[] {
  const { file_path, path } = (input ?? {}) as Record<string, unknown>;
  return [file_path, path].filter((given) => typeof given === 'string').flatMap((given) => namesOf(folder, given));
}

function checkNotPrivate<Input>(input: Input, folder: string): Input {
  const name = namesIn(input, folder).find(isOutOfReach);
  if (name !== undefined) throw new ToolError(`${name} may hold secrets, and is out of reach`);
  return input;
}

/** An approval covers the path that a search names, but not the hidden files and keys further down. */
function unaskedIn(input: { path?: string }, folder: string): (file: string) => boolean {
  const searched = join(folder, namesOf(folder, input.path ?? '.').at(-1) ?? '');
  return (file) => {
    const below = file && relative(searched, join(folder, file));
    return isOutOfReach(file) || (below !== '' && (hasSecretName(below) || holdsPrivateKey(join(folder, file))));
  };
}

// A line is `path`, `path:number:text`, or `number:text` if one file was searched.
function matchesExcept(isWithheld: (file: string) => boolean, output: string, folder: string): string {
  const lines = output
    .split('\n')
    .map((line) => (line.startsWith(folder + sep) ? line.slice(folder.length + 1) : line));
  const fileOf = (line: string): string => line.replace(/(^|:)\d+:.*/s, '');
  const withheld = new Set([...new Set(lines.map(fileOf))].filter(isWithheld));
  return lines.filter((line) => line !== '' && !withheld.has(fileOf(line))).join('\n') || 'no matches';
}

function withoutKeys(text: string): string {
  const keys = KEY_VARIABLES.map((name) => process.env[name]?.trim() ?? '').filter((key) => key.length >= 8);
  return keys
    .reduce((safe, key) => safe.replaceAll(key, '[redacted]'), text)
    .replace(/sk-ant-[\w-]{20,}/g, '[redacted]');
}
