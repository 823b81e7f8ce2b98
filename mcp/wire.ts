// The MCP types that we use. The MCP SDK is an optional dependency, so its types cannot appear in our declarations.

export type HeaderValues = Readonly<Record<string, string>>;

export type Address =
  | { type: 'stdio'; command: string; args: string[]; env: Record<string, string>; cwd?: string }
  | { type: 'http'; url: URL; headers: HeaderValues };

/** Servers stray from the protocol, so every field but the name must be checked where it is read. */
export interface ListedTool extends Record<string, unknown> {
  name: string;
}

export interface ListPage {
  tools: ListedTool[];
  nextCursor?: unknown;
  ttlMs?: unknown;
}

export type CallResult = Record<string, unknown>;

export interface SessionEvents {
  onToolsChanged(this: void): void;
  onEnd(this: void): void;
}
