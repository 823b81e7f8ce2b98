// One process or HTTP session, on whichever version of the MCP SDK is installed.
import { setTimeout as sleep } from 'node:timers/promises';
import { isRecord } from '../../protocol/messages';
import { LineTooLong } from '../sdk/mcp-stdio-parser';
import type { Address } from './address';
import { loadVersion1 } from './client-v1';
import { loadVersion2 } from './client-v2';
import { STREAM_ENDED } from './http';
import { originalOf } from './messages';
import {
  NotDelivered,
  type ClientEvents,
  type Fault,
  type ListedTool,
  type Sdk,
  type Session,
  type SessionEvents,
} from './wire';

/** Node's longest timer. Callers have their own deadlines, which the SDK's default of 60 seconds would cut short. */
const NO_TIMEOUT = 2 ** 31 - 1;
const PING_TIMEOUT_MS = 5000;
const TERMINATE_TIMEOUT_MS = 1000;
/** JSON-RPC's codes for an invalid request, an unknown method and invalid parameters. */
const REJECTED_CODES = [-32_600, -32_601, -32_602];
const UNSUPPORTED_PROTOCOL_CODE = -32_022;
const INSTALL = 'Run "npm install @modelcontextprotocol/client" and restart the worker.';

async function loadSdk(): Promise<Sdk> {
  const sdk = (await loadVersion2()) ?? (await loadVersion1());
  if (!sdk) throw new Error(`the MCP SDK is missing. ${INSTALL}`);
  return sdk;
}

export async function createSession(address: Address, { onToolsChanged, onEnd }: SessionEvents): Promise<Session> {
  const sdk = await loadSdk();
  let phase: 'connecting' | 'connected' | 'closed' = 'connecting';
  let closeReason =
    address.type === 'stdio' ? "its process ended (see the worker's stderr)" : 'the connection was lost';
  let probing: Promise<void> | undefined;

  const events: ClientEvents = {
    onToolsChanged,
    // A failure to connect is reported by `connect`, and may be followed by a second client.
    onEnd: () => phase === 'connected' && onEnd(),
    onError(error) {
      if (error instanceof LineTooLong) closeReason = error.message;
      // Deferred, so that a request which failed is rejected with its own error first.
      if (address.type === 'http' && phase === 'connected') setImmediate(() => client.isOpen() && void probe());
    },
  };
  let client = sdk.createClient(address, events, false);

  // Over HTTP nothing tells us that a server has died, and the SDK would leave calls in flight waiting. So we ping the
  // server after an error, and close the client if it is gone.
  const probe = (): Promise<void> =>
    (probing ??= client
      .ping({ timeout: PING_TIMEOUT_MS })
      .then(
        () => undefined,
        (error: unknown) => (isServerGone(sdk.faultOf(error)) ? client.close() : undefined),
      )
      .finally(() => (probing = undefined)));

  function reasonOf(error: unknown): string {
    const fault = sdk.faultOf(error);
    if (fault?.type === 'closed') return closeReason;
    // The body of an HTTP error may echo a header, so only its status is kept.
    if (fault?.type === 'http') return `HTTP ${fault.status}`;
    if (fault?.type === 'rpc') return fault.code === STREAM_ENDED.code ? STREAM_ENDED.message : fault.message;
    // The message from fetch is only "fetch failed".
    const code = codeOfCause(error);
    return `${(error as Error).message}${code ? ` (${code})` : ''}`;
  }

  async function explain(error: unknown): Promise<never> {
    const reason = reasonOf(error);
    if (phase === 'connected' && (isSessionUnknown(sdk.faultOf(error)) || codeOfCause(error) === 'ECONNREFUSED')) {
      await probe();
      if (!client.isOpen()) throw new NotDelivered(reason);
    }
    throw new Error(reason);
  }

  // The older handshake comes first, because nearly every server takes it. Negotiating would start each stdio server
  // twice, and wait on those that ignore a method that they do not know.
  async function handshake(): Promise<void> {
    try {
      await client.connect({ timeout: NO_TIMEOUT });
    } catch (error) {
      if (!mayNeedNewerProtocol(sdk.faultOf(error))) return explain(error);
      if (!sdk.canNegotiate) {
        throw new Error(`${reasonOf(error)}. It may speak only protocol 2026-07-28 or later. ${INSTALL}`);
      }
      await client.close();
      if (phase === 'closed') return explain(error);
      client = sdk.createClient(address, events, true);
      await client.connect({ timeout: NO_TIMEOUT }).catch(explain);
    }
  }

  return {
    async connect() {
      await handshake();
      if (phase === 'connecting') phase = 'connected';
    },

    async listPage(cursor, signal) {
      const page = await client.listTools(cursor, { signal, timeout: NO_TIMEOUT }).catch(explain);
      const { tools, nextCursor } = originalOf(page);
      if (!Array.isArray(tools)) throw new Error('its answer is not a list of tools');
      // An entry with no name cannot be called, and no setting can refer to it.
      const named = tools.filter((tool): tool is ListedTool => isRecord(tool) && typeof tool.name === 'string');
      return { tools: named, nextCursor: nextCursor as string | undefined };
    },

    async call(tool, input, signal) {
      try {
        return originalOf(
          await client.callTool(tool, input as Record<string, unknown>, { signal, timeout: NO_TIMEOUT }),
        );
      } catch (error) {
        const fault = sdk.faultOf(error);
        const isRejected = fault?.type === 'rpc' && REJECTED_CODES.includes(fault.code);
        return isRejected ? { isError: true, content: fault.message } : explain(error);
      }
    },

    async close() {
      phase = 'closed';
      const terminated = client.terminate().catch(() => undefined);
      await Promise.race([terminated, sleep(TERMINATE_TIMEOUT_MS, undefined, { ref: false })]);
      await client.close();
    },
  };
}

/** Whether a server understood the older handshake well enough to turn it down. */
function mayNeedNewerProtocol(fault: Fault | undefined): boolean {
  if (fault?.type === 'http') return fault.status === 400 || fault.status === 404;
  return fault?.type === 'rpc' && [UNSUPPORTED_PROTOCOL_CODE, ...REJECTED_CODES].includes(fault.code);
}

/** The protocol says 404 for an unknown session. Many servers, the reference one too, say 400. */
function isSessionUnknown(fault: Fault | undefined): boolean {
  return fault?.type === 'http' && (fault.status === 404 || fault.status === 400);
}

/** A server that answers at all, even slowly or with another error, may still finish the calls in flight. */
function isServerGone(fault: Fault | undefined): boolean {
  return fault === undefined || isSessionUnknown(fault);
}

function codeOfCause(error: unknown): string | undefined {
  return (error as { cause?: { code?: string } }).cause?.code;
}
