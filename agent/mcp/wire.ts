// The MCP types that we use. The MCP SDK is an optional dependency, so its types cannot appear in our declarations.
import type { Address } from './address';

/** Servers stray from the protocol, so every field but the name must be checked where it is read. */
export interface ListedTool extends Record<string, unknown> {
  name: string;
}

export type CallResult = Record<string, unknown>;

/** One process or HTTP session. Once it has ended, it is replaced. */
export interface Session {
  connect(): Promise<void>;
  listPage(cursor: string | undefined, signal: AbortSignal): Promise<{ tools: ListedTool[]; nextCursor?: string }>;
  call(tool: ListedTool, input: unknown, signal: AbortSignal): Promise<CallResult>;
  close(): Promise<void>;
}

export interface SessionEvents {
  onToolsChanged(this: void): void;
  onEnd(this: void): void;
}

/** The request did not reach a live session, so it is safe to send on a new one. */
export class NotDelivered extends Error {}

/** What a session needs from either version of the MCP SDK. */
export interface Sdk {
  /** `negotiate` offers protocol 2026-07-28 or later, which only an SDK with `canNegotiate` can do. */
  createClient(address: Address, events: ClientEvents, negotiate: boolean): SdkClient;
  canNegotiate: boolean;
  /** Returns undefined for an error that is not the SDK's own, such as one from fetch. */
  faultOf(error: unknown): Fault | undefined;
}

export interface SdkClient {
  connect(options: RequestOptions): Promise<void>;
  listTools(cursor: string | undefined, options: RequestOptions): Promise<Record<string, unknown>>;
  callTool(tool: ListedTool, input: Record<string, unknown>, options: RequestOptions): Promise<CallResult>;
  ping(options: RequestOptions): Promise<unknown>;
  isOpen(): boolean;
  /** Tells an HTTP server that the session is over. */
  terminate(): Promise<void>;
  close(): Promise<void>;
}

export interface ClientEvents extends SessionEvents {
  onError(this: void, error: Error): void;
}

export interface RequestOptions {
  signal?: AbortSignal;
  timeout: number;
}

export type Fault =
  | { type: 'http'; status: number }
  | { type: 'rpc'; code: number; message: string }
  | { type: 'closed' }
  | { type: 'other' };

export const CLIENT_INFO = { name: 'durable-claude', version: '1' };

/** Throws any error from an import, unless it says that this package is not installed. */
export function assertNotInstalled(error: unknown, name: string): void {
  // The last wording is from Yarn's Plug'n'Play.
  if (!new RegExp(`(Cannot find (module|package) '|tried to access )${name}['/ ,]`).test(String(error))) throw error;
}
