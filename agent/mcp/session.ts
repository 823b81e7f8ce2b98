// The only file that loads the MCP SDK.
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport, StreamableHTTPError } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import {
  CallToolResultSchema,
  ErrorCode,
  McpError,
  PaginatedResultSchema,
  ResultSchema,
  ToolListChangedNotificationSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { MAX_MESSAGE_BYTES } from '../../protocol/limits';
import type { Address } from './address';
import { NotDelivered, type CallResult, type ListedTool, type Session, type SessionEvents } from './wire';

/** Node's longest timer. Callers have their own deadlines, which the SDK's default of 60 seconds would cut short. */
const NO_TIMEOUT = 2 ** 31 - 1;
const PING_TIMEOUT_MS = 5000;
const TERMINATE_TIMEOUT_MS = 1000;
/** Servers often send a result twice, as content and as structured content. */
const MAX_LINE_BYTES = MAX_MESSAGE_BYTES * 3;
const REJECTED_CALL_CODES: number[] = [ErrorCode.InvalidRequest, ErrorCode.MethodNotFound, ErrorCode.InvalidParams];

export function createSession(address: Address, { onToolsChanged, onEnd }: SessionEvents): Session {
  const client = new Client({ name: 'durable-claude', version: '1' });
  const transport =
    address.type === 'stdio'
      ? new StdioClientTransport({ ...address, maxBufferSize: MAX_LINE_BYTES })
      : new StreamableHTTPClientTransport(address.url, { requestInit: { headers: address.headers } });
  let closeReason =
    address.type === 'stdio' ? "its process ended (see the worker's stderr)" : 'the connection was lost';
  let probing: Promise<void> | undefined;

  // Over HTTP nothing tells us that a server has died, and the SDK would leave calls in flight waiting. So we ping the
  // server after an error, and close the client if it is gone.
  const probe = (): Promise<void> =>
    (probing ??= client
      .ping({ timeout: PING_TIMEOUT_MS })
      .then(
        () => undefined,
        (error: unknown) => (isServerGone(error) ? client.close() : undefined),
      )
      .finally(() => (probing = undefined)));

  client.setNotificationHandler(ToolListChangedNotificationSchema, onToolsChanged);
  client.onclose = onEnd;
  client.onerror = ({ message }) => {
    if (message.includes('exceeded maximum size'))
      closeReason = `it sent a message of over ${MAX_LINE_BYTES / 2 ** 20} MB`;
    // Deferred, so that a request which failed is rejected with its own error first.
    if (address.type === 'http' && client.getServerVersion()) setImmediate(() => client.transport && void probe());
  };

  async function explain(error: unknown): Promise<never> {
    if (error instanceof McpError && !client.transport) throw new Error(closeReason, { cause: error });
    // The body of an HTTP error may echo a header, so only its status is kept.
    const reason = error instanceof StreamableHTTPError && error.code !== -1 ? `HTTP ${error.code}` : reasonOf(error);
    if (client.getServerVersion() && (isSessionUnknown(error) || codeOfCause(error) === 'ECONNREFUSED')) {
      await probe();
      if (!client.transport) throw new NotDelivered(reason);
    }
    throw new Error(reason);
  }

  return {
    connect: () => client.connect(transport, { timeout: NO_TIMEOUT }).catch(explain),

    // Parsed loosely, so that one tool with an odd schema can be named, or hidden, and does not spoil the list.
    async listPage(cursor, signal) {
      const request = { method: 'tools/list', params: { cursor } };
      const page = await client.request(request, PaginatedResultSchema, { signal, timeout: NO_TIMEOUT }).catch(explain);
      if (!Array.isArray(page.tools) || !page.tools.every((tool?: ListedTool) => typeof tool?.name === 'string')) {
        throw new Error('its answer is not a list of named tools');
      }
      return { tools: page.tools as ListedTool[], nextCursor: page.nextCursor };
    },

    async call(name, input, signal) {
      const request = { method: 'tools/call', params: { name, arguments: input } };
      try {
        const answer = await client.request(request, ResultSchema, { signal, timeout: NO_TIMEOUT });
        return CallToolResultSchema.safeParse(answer).data ?? failure('The tool ran, but its result is not valid MCP.');
      } catch (error) {
        return error instanceof McpError && REJECTED_CALL_CODES.includes(error.code)
          ? failure(error.message)
          : explain(error);
      }
    },

    async close() {
      if (transport instanceof StreamableHTTPClientTransport) {
        const terminated = transport.terminateSession().catch(() => undefined);
        await Promise.race([terminated, sleep(TERMINATE_TIMEOUT_MS, undefined, { ref: false })]);
      }
      await client.close();
    },
  };
}

function failure(text: string): CallResult {
  return { isError: true, content: [{ type: 'text', text }] };
}

/** The protocol says 404 for an unknown session. Many servers, the reference one too, say 400. */
function isSessionUnknown(error: unknown): boolean {
  return error instanceof StreamableHTTPError && (error.code === 404 || error.code === 400);
}

/** A server that answers at all, even slowly or with another error, may still finish the calls in flight. */
function isServerGone(error: unknown): boolean {
  return isSessionUnknown(error) || !(error instanceof McpError || error instanceof StreamableHTTPError);
}

function codeOfCause(error: unknown): string | undefined {
  return (error as { cause?: { code?: string } }).cause?.code;
}

/** Adds the cause's code, because the message from fetch is only "fetch failed". */
function reasonOf(error: unknown): string {
  const code = codeOfCause(error);
  return `${(error as Error).message}${code ? ` (${code})` : ''}`;
}
