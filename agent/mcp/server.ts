import { defining } from '../definition-checks';
import { toMilliseconds, type Duration } from '../duration';
import type { InferLast } from '../inference';
import type { ToolSource } from '../types';
import { resolveAddress, type Address, type HttpAddress, type StdioAddress } from './address';
import { Connection } from './connection';
import { assertServerName } from './names';
import { ConnectionPool } from './pool';
import { resolveSelection, type SelectionOptions } from './selection';
import { toTools } from './tools';
import type { Session } from './wire';

interface CommonOptions extends SelectionOptions {
  /** The prefix of each tool's name for Claude: `files` gives `files__read_file`. */
  name: string;
  /** The time limit for starting or reaching the server and listing its tools. Default: 30 seconds. */
  listTimeout?: Duration;
}

const MAX_LIST_TIMEOUT_MS = toMilliseconds('1h', 'listTimeout');

/** An MCP server's tools, for an agent's `tools`. This first overload only guides inference: see `InferLast`. */
export function mcpServer<T>(this: never): InferLast<T>;
/** An MCP server's tools, for an agent's `tools`. Nothing is started until a worker needs them. */
export function mcpServer<Context = unknown>(
  options: CommonOptions & (StdioAddress | HttpAddress<Context>),
): ToolSource<Context>;
export function mcpServer(given?: object): ToolSource | InferLast<unknown> {
  const options = given as CommonOptions & Partial<StdioAddress & HttpAddress>;
  return defining('MCP server', options.name, (): ToolSource => {
    const { name, command, args, env, cwd, url, headers, listTimeout = '30s', ...settings } = options;
    assertServerName(name);
    const selection = resolveSelection(settings);
    const listTimeoutMs = toMilliseconds(listTimeout, 'listTimeout');
    if (listTimeoutMs > MAX_LIST_TIMEOUT_MS) throw new Error('listTimeout can be at most 1 hour.');
    const address = resolveAddress({ command, args, env, cwd, url, headers });
    const connectTo = (address: Address, call: Session['call']): Connection =>
      new Connection({ name, address, listTimeoutMs, toTools: (listed) => toTools({ name, selection, call }, listed) });
    const connections: Connection | ConnectionPool =
      address.type === 'http' && headers
        ? new ConnectionPool({
            name,
            headersFor: typeof headers === 'function' ? headers : () => address.headers,
            timeoutMs: listTimeoutMs,
            connect: (own, call) => connectTo({ ...address, headers: own }, call),
          })
        : connectTo(address, (...call) => (connections as Connection).call(...call));
    return {
      kind: 'source',
      name,
      allDeferred: selection.allDeferred,
      list: (_, context) => connections.list(context),
      close: () => connections.close(),
    };
  });
}
