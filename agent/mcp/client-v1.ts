// Version 1 of the MCP SDK, which speaks the protocols before 2026-07-28.
import { withOurParser } from '../sdk/mcp-stdio-parser';
import { createFetch } from './http';
import { assertNotInstalled, CLIENT_INFO, type Sdk } from './wire';

/** Returns undefined if it is not installed. */
export async function loadVersion1(): Promise<Sdk | undefined> {
  let modules;
  // A bundler lets an import inside `try` stay unresolved, so a worker with no MCP SDK can still be bundled.
  try {
    modules = [
      await import('@modelcontextprotocol/sdk/client/index.js'),
      await import('@modelcontextprotocol/sdk/client/stdio.js'),
      await import('@modelcontextprotocol/sdk/client/streamableHttp.js'),
      await import('@modelcontextprotocol/sdk/types.js'),
    ] as const;
  } catch (error) {
    assertNotInstalled(error, '@modelcontextprotocol/sdk');
    return undefined;
  }
  const [{ Client }, { StdioClientTransport }, { StreamableHTTPClientTransport, StreamableHTTPError }, types] = modules;
  const { ErrorCode, McpError, ResultSchema, ToolListChangedNotificationSchema } = types;

  return {
    canNegotiate: false,

    createClient(address, events) {
      const client = new Client(CLIENT_INFO);
      const transport =
        address.type === 'stdio'
          ? withOurParser(new StdioClientTransport(address))
          : new StreamableHTTPClientTransport(address.url, {
              requestInit: { headers: address.headers },
              fetch: createFetch(),
            });
      client.setNotificationHandler(ToolListChangedNotificationSchema, events.onToolsChanged);
      client.onclose = events.onEnd;
      client.onerror = events.onError;
      return {
        connect: (options) => client.connect(transport, options),
        listTools: (cursor, options) =>
          client.request({ method: 'tools/list', params: { cursor } }, ResultSchema, options),
        callTool: ({ name }, input, options) =>
          client.request({ method: 'tools/call', params: { name, arguments: input } }, ResultSchema, options),
        ping: (options) => client.request({ method: 'ping' }, ResultSchema, options),
        isOpen: () => client.transport !== undefined,
        terminate: async () => ('terminateSession' in transport ? transport.terminateSession() : undefined),
        close: () => client.close(),
      };
    },

    faultOf(error) {
      if (error instanceof StreamableHTTPError) {
        return error.code && error.code > 0 ? { type: 'http', status: error.code } : { type: 'other' };
      }
      if (!(error instanceof McpError)) return undefined;
      const { code, message } = error;
      return code === (ErrorCode.ConnectionClosed as number) && message.endsWith(': Connection closed')
        ? { type: 'closed' }
        : { type: 'rpc', code, message };
    },
  };
}
