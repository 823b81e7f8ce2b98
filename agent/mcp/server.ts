import { defining } from '../definition-checks';
import { toMilliseconds, type Duration } from '../duration';
import type { ToolSource } from '../types';
import { resolveAddress, type HttpAddress, type StdioAddress } from './address';
import { Connection } from './connection';
import { assertServerName } from './names';
import { resolveSelection, type SelectionOptions } from './selection';
import { toTools } from './tools';

interface CommonOptions extends SelectionOptions {
  /** The prefix of each tool's name for Claude: `files` gives `files__read_file`. */
  name: string;
  /** The time limit for starting or reaching the server and listing its tools. Default: 30 seconds. */
  listTimeout?: Duration;
}

const MAX_LIST_TIMEOUT_MS = toMilliseconds('1h', 'listTimeout');

/** An MCP server's tools, for an agent's `tools`. Nothing is started until a worker needs them. */
export function mcpServer(options: CommonOptions & (StdioAddress | HttpAddress)): ToolSource {
  return defining('MCP server', options.name, () => {
    const all: CommonOptions & Partial<StdioAddress & HttpAddress> = options;
    const { name, command, args, env, cwd, url, headers, listTimeout = '30s', ...settings } = all;
    assertServerName(name);
    const selection = resolveSelection(settings);
    const listTimeoutMs = toMilliseconds(listTimeout, 'listTimeout');
    if (listTimeoutMs > MAX_LIST_TIMEOUT_MS) throw new Error('listTimeout can be at most 1 hour.');
    const connection: Connection = new Connection({
      name,
      address: resolveAddress({ command, args, env, cwd, url, headers }),
      listTimeoutMs,
      toTools: (listed) => toTools({ name, selection, call: (...call) => connection.call(...call) }, listed),
    });
    return {
      kind: 'source',
      name,
      allDeferred: selection.allDeferred,
      list: () => connection.list(),
      close: () => connection.close(),
    };
  });
}
