// Version 2 of the MCP SDK, which also speaks protocol 2026-07-28.
import { withOurParser } from '../sdk/mcp-stdio-parser';
import { createFetch } from './http';
import { assertNotInstalled, CLIENT_INFO, type Sdk } from './wire';

/** A Standard Schema that takes any result, since we read results ourselves. */
const ANY_RESULT = {
  '~standard': {
    version: 1,
    vendor: 'durable-claude',
    validate: (value: unknown) => ({ value: value as Record<string, unknown> }),
  },
} as const;

/** Returns undefined if it is not installed. */
export async function loadVersion2(): Promise<Sdk | undefined> {
  let modules;
  // A bundler lets an import inside `try` stay unresolved, so a worker with no MCP SDK can still be bundled.
  try {
    modules = [
      await import('@modelcontextprotocol/client'),
      await import('@modelcontextprotocol/client/stdio'),
    ] as const;
  } catch (error) {
    assertNotInstalled(error, '@modelcontextprotocol/client');
    return undefined;
  }
  const [sdk, { StdioClientTransport }] = modules;

  return {
    canNegotiate: true,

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
      return {
        async connect(options) {
          await client.connect(transport, options);
          // Without its subscription the list could go stale. Nothing else stays open, so a new client takes over.
          if (address.type === 'http') void client.autoOpenedSubscription?.closed.then(events.onEnd);
        },
        listTools: async (cursor, options) =>
          (await client.request({ method: 'tools/list', params: { cursor } }, ANY_RESULT, options)) as Record<
            string,
            unknown
          >,
        async callTool({ name, inputSchema }, input, options) {
          const params = { name, arguments: input };
          if (!isModern()) {
            return (await client.request({ method: 'tools/call', params }, ANY_RESULT, options)) as Record<
              string,
              unknown
            >;
          }
          // The newer protocol repeats some arguments in headers, and the tool's schema says which.
          return client.callTool(params, { ...options, toolDefinition: { name, inputSchema: inputSchema as never } });
        },
        ping: (options) =>
          isModern() ? client.discover(options) : client.request({ method: 'ping' }, ANY_RESULT, options),
        isOpen: () => client.transport !== undefined,
        terminate: async () => ('terminateSession' in transport ? transport.terminateSession() : undefined),
        // While it negotiates, the client does not hold the transport yet.
        close: () => (client.transport ? client.close() : transport.close()),
      };
    },

    faultOf(error) {
      if (error instanceof sdk.SdkHttpError) return { type: 'http', status: error.status };
      if (error instanceof sdk.ProtocolError) {
        return { type: 'rpc', code: error.code, message: `MCP error ${error.code}: ${error.message}` };
      }
      if (!(error instanceof sdk.SdkError)) return undefined;
      return { type: error.code === sdk.SdkErrorCode.ConnectionClosed ? 'closed' : 'other' };
    },
  };
}
