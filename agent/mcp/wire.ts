// The MCP types that we use. The MCP SDK is an optional dependency, so its types cannot appear in our declarations.
import type { JsonSchema } from '../schema';

export interface ListedTool {
  name: string;
  title?: string;
  description?: string;
  inputSchema?: JsonSchema;
  execution?: { taskSupport?: string };
}

export type Resource = { uri: string; mimeType?: string } & ({ text: string } | { blob: string });

export type Part =
  | { type: 'text'; text: string }
  | { type: 'image' | 'audio'; data: string; mimeType: string }
  | { type: 'resource'; resource: Resource }
  | { type: 'resource_link'; uri: string; name: string; description?: string };

export interface CallResult {
  content: Part[];
  structuredContent?: unknown;
  isError?: boolean;
}

/** One process or HTTP session. Once it has ended, it is replaced. */
export interface Session {
  connect(): Promise<void>;
  listPage(cursor: string | undefined, signal: AbortSignal): Promise<{ tools: ListedTool[]; nextCursor?: string }>;
  call(name: string, input: unknown, signal: AbortSignal): Promise<CallResult>;
  close(): Promise<void>;
}

export interface SessionEvents {
  onToolsChanged(this: void): void;
  onEnd(this: void): void;
}

/** The request did not reach a live session, so it is safe to send on a new one. */
export class NotDelivered extends Error {}
