// Which of a server's tools Claude gets, and how each is run.
import { isRecord } from '../../protocol/messages';
import { assertFlag } from '../definition-checks';
import { resolvePolicy, type ToolPolicy } from '../tool';
import type { Policy } from '../types';

interface McpPolicy extends Omit<ToolPolicy<Record<string, unknown>>, 'local'> {
  /** Keeps a tool out of the prompt until Claude finds it with a tool search tool. */
  defer_loading?: boolean;
}

export interface ToolSettings {
  policy: Policy;
  deferred: boolean;
}

export interface SelectionOptions extends McpPolicy {
  /** The only tools that Claude gets, by the server's own names. Default: all. */
  tools?: readonly string[];
  /** Overrides the server-wide settings for single tools, by the server's own names. `false` hides a tool. */
  perTool?: Readonly<Record<string, McpPolicy | false>>;
}

export interface Selection {
  /** Every tool that a setting names. */
  named: string[];
  /** The tools that the agent asks for by name, and so cannot do without. */
  required: readonly string[];
  allDeferred: boolean;
  /** Returns undefined for a tool that is hidden from Claude. */
  settingsOf(tool: string): ToolSettings | undefined;
}

export function resolveSelection({ tools, perTool = {}, ...shared }: SelectionOptions): Selection {
  if (tools && !Array.isArray(tools)) throw new Error('tools must be a list of names. Settings go in perTool.');
  const fallback = resolve(shared);
  const own = new Map<string, ToolSettings | undefined>();
  for (const [tool, settings] of Object.entries(perTool)) {
    if (tools && !tools.includes(tool)) throw new Error(`perTool names "${tool}", which is not in tools.`);
    try {
      own.set(tool, settings === false ? undefined : resolve(override(shared, settings)));
    } catch (cause) {
      throw new Error(`in perTool "${tool}", ${(cause as Error).message}`, { cause });
    }
  }
  const settingsOf = (tool: string): ToolSettings | undefined =>
    own.has(tool) ? own.get(tool) : !tools || tools.includes(tool) ? fallback : undefined;
  const possible = (tools ? tools.map(settingsOf) : [fallback, ...own.values()]).filter((each) => each !== undefined);
  return {
    named: [...(tools ?? own.keys())],
    required: tools ?? [],
    allDeferred: possible.length > 0 && possible.every(({ deferred }) => deferred),
    settingsOf,
  };
}

function override(shared: McpPolicy, settings: McpPolicy): McpPolicy {
  if (!isRecord(settings as unknown)) throw new Error('give settings such as { approval: true }, or false.');
  // `approval: undefined` on one tool must not remove the server-wide approval.
  const given = Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
  return { ...shared, ...(settings.atMostOnce && { retry: undefined }), ...given };
}

function resolve({ defer_loading, ...options }: McpPolicy): ToolSettings {
  if ('local' in options) throw new Error('local is not for MCP tools, which may have to wait for their server.');
  assertFlag(defer_loading, 'defer_loading');
  return { policy: resolvePolicy(options as ToolPolicy), deferred: Boolean(defer_loading) };
}
