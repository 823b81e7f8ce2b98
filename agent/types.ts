// Agents and tools share this file because each type refers to the other: an agent has tools, and a tool can be a
// sub-agent.
import type { BetaMessageStreamParams, BetaToolUnion } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { Message } from '../protocol/messages';
import type { Approval } from '../protocol/public';
import type { Prices } from '../protocol/usage';
import type { Duration } from './duration';
import type { LimitOptions, resolveLimits } from './limits';
import type { Parsed, Schema } from './schema';

/** Request fields that the agent's own options and the loop set, so `params` cannot. */
export const OWNED_PARAMS = ['model', 'system', 'tools', 'messages', 'stream'] as const;

type Params = Partial<Omit<BetaMessageStreamParams, (typeof OWNED_PARAMS)[number]>>;

export interface AgentOptions<Context = unknown, ContextInput = Context, Output = unknown> {
  name: string;
  /** Default: `claude-sonnet-5-6`. */
  model?: string;
  system?: BetaMessageStreamParams['system'];
  /** Tools, MCP servers, and the API's own server tools such as web search. */
  tools?: readonly (Tool | ToolSource | BetaToolUnion)[];
  /** With `false`, a reply's calls run one after another. */
  parallelCalls?: boolean;
  /**
   * The schema of the context: data that is fixed when a conversation starts, given to tools and hidden from Claude.
   */
  context?: Schema<Context, ContextInput>;
  /** The shape of the final answer. */
  output?: Schema<Output>;
  limits?: LimitOptions;
  prices?: Prices;
  /** How long a worker may be silent before Temporal gives its work to another. Default: 10 seconds. */
  heartbeatTimeout?: Duration;
  /** The model's context window in tokens. Give a smaller number to compact sooner. */
  contextWindow?: number;
  /** Any other field of a Messages API request, betas included. */
  params?: Params;
  /** Use it to tell a person that a call needs approval. It is retried until it returns or the call is decided. */
  onApprovalRequest?(this: void, request: Approval & { conversationId: string; context: Context }): unknown;
  /** Receives the messages that a compaction is about to drop. They stay in the transcript until this hook returns. */
  onCompact?(
    this: void,
    event: { conversationId: string; context: Context; messages: Message[]; summary: string },
  ): unknown;
}

export interface Agent<ContextInput = unknown, Output = unknown>
  extends
    Toolbox,
    Pick<AgentOptions, 'name' | 'system' | 'prices' | 'contextWindow' | 'onApprovalRequest' | 'onCompact'> {
  readonly kind: 'agent';
  readonly model: string;
  readonly parallelCalls: boolean;
  readonly context?: Schema<unknown, ContextInput>;
  readonly output?: Schema<Output>;
  readonly limits: ReturnType<typeof resolveLimits>;
  readonly heartbeatTimeoutMs: number;
  readonly params: Params;
}

/** An agent's `tools`, grouped by who runs them: the worker, an MCP server or the API. */
export interface Toolbox {
  readonly tools: readonly Tool[];
  readonly sources: readonly ToolSource[];
  readonly serverTools: readonly BetaToolUnion[];
}

/** What a tool knows about the call that it is running. */
export interface ToolCall<Context = unknown> {
  /** The conversation's context. Claude never sees it. */
  context: Context;
  /** The same for every attempt at this call, and for no other call. */
  idempotencyKey: string;
  /** Aborts when the turn is stopped, the tool times out or the worker shuts down. */
  signal: AbortSignal;
  conversationId: string;
  /** Claude's `tool_use` id. */
  callId: string;
  attempt: number;
}

export interface Policy {
  approval?: { when?: (input: unknown, call: { context: unknown }) => unknown; timeoutMs?: number };
  atMostOnce: boolean;
  local: boolean;
  timeoutMs: number;
  maximumAttempts: number;
  initialIntervalMs: number;
}

export interface Tool {
  readonly kind: 'tool';
  readonly name: string;
  /** The tool definition that is sent to Claude. */
  readonly definition: BetaToolUnion;
  readonly policy: Policy;
  readonly context?: Schema;
  readonly parse: (input: unknown) => Parsed | Promise<Parsed>;
  readonly body: { run: (input: unknown, call: ToolCall) => unknown } | { agent: Agent };
  /** Called when a worker that served this tool stops. */
  readonly close?: () => unknown;
}

/** Tools that must be listed at run time, such as an MCP server's. */
export interface ToolSource {
  readonly kind: 'source';
  readonly name: string;
  /** Whether every tool that it lists will have `defer_loading`. */
  readonly allDeferred?: boolean;
  /** Called when a conversation starts and before each call, so it should cache. */
  list(signal: AbortSignal): Promise<Tool[]>;
  /** Called when a worker that used this source stops. `list` may be called again afterwards. */
  close(): Promise<void>;
}
