// All of our use of the MCP SDK, which is loaded when a server is first needed.
import { withOurParser } from './sdk/stdio-parser';
import { ServerFailure, type Fault } from './failure';
import { createFetch, TurnedAway } from './http';
import type { Address, CallResult, ListedTool, SessionEvents } from './wire';

type Fields = Record<string, unknown>;

export interface Sdk {
  /** `negotiate` offers protocol 2026-07-28 or later. */
  createClient(address: Address, events: ClientEvents, negotiate: boolean): SdkClient;
  faultOf(error: unknown): Fault;
}

interface SdkClient {
  connect(options: RequestOptions): Promise<void>;
  listTools(cursor: unknown, options: RequestOptions): Promise<Fields>;
  callTool(tool: ListedTool, input: Fields, options: RequestOptions): Promise<CallResult>;
  ping(options: RequestOptions): Promise<unknown>;
  isOpen(): boolean;
  /** Whether the server can tell our requests from another client's: it is our process, or it gave us a session id. */
  hasSession(): boolean;
  /** Tells an HTTP server that the session is over. */
  terminate(): Promise<void>;
  close(): Promise<void>;
}

export interface ClientEvents extends SessionEvents {
  onError(this: void, error: Error): void;
}

interface RequestOptions {
  signal?: AbortSignal;
  timeout: number;
}

const CLIENT_INFO = { name: 'durable-claude', version: '1' };
/** The last wording is from Yarn's Plug'n'Play. */
const NOT_INSTALLED = /(Cannot find (module|package) '|tried to access )@modelcontextprotocol\/client['/ ,]/;

/** A Standard Schema that takes any result, since we read results ourselves. */
const ANY_RESULT = {
  '~standard': { version: 1, vendor: 'durable-claude', validate: (value: unknown) => ({ value: value as Fields }) },
} as const;

export async function loadSdk(): Promise<Sdk> {
  let modules;
  // A bundler lets an import inside `try` stay unresolved, so a worker with no MCP SDK can still be bundled.
  try {
    modules = [
      await import('@modelcontextprotocol/client'),
      await import('@modelcontextprotocol/client/stdio'),
    ] as const;
  } catch (cause) {
    if (!NOT_INSTALLED.test(String(cause))) throw new ServerFailure('the MCP SDK did not load', { cause });
    throw new ServerFailure(
      'the MCP SDK is missing. Run "npm install @modelcontextprotocol/client" and restart the worker.',
    );
  }
  const [sdk, { StdioClientTransport }] = modules;

  return {
    createClient(address, events, negotiate) {
      const client = new sdk.Client(CLIENT_INFO, {
        versionNegotiation: { mode: negotiate ? 'auto' : 'legacy' },
        // In the newer protocol, a server announces changes only to a client that subscribes, which this makes it do.
        listChanged: { tools: { autoRefresh: false, debounceMs: 0, onChanged: events.onToolsChanged } },
      });
      const transport =
        address.type === 'stdio'
          ? withOurParser(new StdioClientTransport(address))
          : new sdk.StreamableHTTPClientTransport(address.url, {
              requestInit: { headers: address.headers },
              fetch: createFetch(),
            });
      // An older server may announce changes without having declared that it would.
      client.setNotificationHandler('notifications/tools/list_changed', events.onToolsChanged);
      client.onclose = events.onEnd;
      client.onerror = events.onError;
      const isModern = (): boolean => client.getProtocolEra() === 'modern';
      const request = async (method: string, params: Fields | undefined, options: RequestOptions): Promise<Fields> =>
        (await client.request({ method, params }, ANY_RESULT, options)) as Fields;
      return {
        connect: (options) => client.connect(transport, options),
        listTools: (cursor, options) => request('tools/list', { cursor }, options),
        callTool({ name, inputSchema }, input, options) {
          const params = { name, arguments: input };
          if (!isModern()) return request('tools/call', params, options);
          // The newer protocol repeats some arguments in headers, and the tool's schema says which.
          return client.callTool(params, { ...options, toolDefinition: { name, inputSchema: inputSchema as never } });
        },
        ping: (options) => (isModern() ? client.discover(options) : request('ping', undefined, options)),
        isOpen: () => client.transport !== undefined,
        hasSession: () => !('terminateSession' in transport) || transport.sessionId !== undefined,
        terminate: async () => ('terminateSession' in transport ? transport.terminateSession() : undefined),
        // While it negotiates, the client does not hold the transport yet.
        close: () => (client.transport ? client.close() : transport.close()),
      };
    },

    faultOf(error) {
      if (error instanceof TurnedAway) return { type: 'http', status: error.status, retryAfterMs: error.retryAfterMs };
      if (error instanceof sdk.SdkHttpError) return { type: 'http', status: error.status };
      if (error instanceof sdk.InsufficientScopeError) return { type: 'http', status: 403 };
      if (error instanceof sdk.ProtocolError) return { type: 'rpc', code: error.code, message: error.message };
      if (!(error instanceof sdk.SdkError)) return { type: 'network' };
      return { type: error.code === sdk.SdkErrorCode.ConnectionClosed ? 'closed' : 'other' };
    },
  };
}
