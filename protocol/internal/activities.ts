// What the workflow asks of activities, and what they return. Histories store both, so they may only
// gain optional fields and new kinds of result.
import type { Block, Message, ResultContent } from '../messages';
import type { Parcel, ViewPage } from '../pages';
import type { Problem } from '../public';
import type { Usage } from '../usage';
import type { Definition, PinnedTool } from './definition';
import type { ReadRequest } from './reads';
import type { Claim } from './signals';

/** Nothing can go on until a person fixes something, such as a key. */
export interface Blocked {
  type: 'blocked';
  reason: string;
  /** How long the turn may stay blocked. */
  limitMs: number;
}

/** The turn must fail. */
export interface Failed {
  type: 'failed';
  problem: Problem;
  /** Whether the worker has a codec. Only set when there is no definition yet to say so. */
  sealed?: boolean;
}

/** The API rejected something in the request. */
export interface Rejected {
  type: 'rejected';
  message: string;
  requestId?: string;
  errorCode?: string;
  /** Positions such as `messages.2.content.0`, as sent. */
  paths?: string[];
}

export interface TooLong {
  type: 'too_long';
  message: string;
  /** The request's size, and the most that the model takes. */
  tokens?: number;
  contextWindow?: number;
}

/** Why a request to Claude gave nothing that the turn can use. */
export type NoReply = Blocked | Failed | Rejected | TooLong;

export interface AskRequest {
  agent: string;
  turnId: string;
  step: number;
  seq: number;
  /** The transcript's revision, which changes whenever earlier messages are rewritten. */
  revision: number;
  length: number;
  /** The key under which a worker may have cached the start of the transcript. */
  mark?: string;
  /** The messages after the mark, when they are small. */
  added?: Message[];
  /** Results whose content is left out of `added`: the mark of each, by its call's id. */
  cached?: Record<string, string>;
  maxTokens?: number;
  container?: string;
  /** The key under which the workflow holds the token that resumes a paused reply. */
  resumeKey?: string;
}

export interface Reply {
  type: 'reply';
  mark: string;
  content: Block[];
  stopReason: string | null;
  usage: Usage;
  /** The transcript's size in tokens with this reply. Absent when server tools make the API's count unreliable. */
  contextTokens?: number;
  /** The category of a `refusal` stop. */
  refusal?: string;
  container?: { id: string; expiresAt: string };
  resumeToken?: string;
  output?: { value: unknown } | { error: string };
}

export interface Call {
  id: string;
  input: unknown;
  /** Set once a person has approved. `input` is the validated input that they saw, if JSON can hold it. */
  approved?: { input?: unknown };
}

export interface ToolRequest {
  agent: string;
  tool: PinnedTool;
  /** The idempotency key. When `call` is too large to send, the workflow holds it under this key. */
  key: string;
  call?: Call;
  context?: unknown;
  /** How many bytes of results the step can still take. Only set once that is less than half a message. */
  room?: number;
}

export interface ToolResult {
  type: 'result';
  content: ResultContent;
  isError?: true;
  /** The key under which the worker that ran the tool has cached the content. */
  mark?: string;
}

export type ToolOutcome =
  | ToolResult
  | { type: 'needs_approval'; timeoutMs?: number; validated?: unknown }
  /** The tool is a sub-agent, which the workflow must start. */
  | { type: 'delegate'; agent: string; message: string; maxChars: number }
  /** This worker does not have the tool. Another may, during a rolling deploy. */
  | { type: 'missing' }
  /** The call must run again as a normal activity, not a local one. */
  | { type: 'not_local' };

/** The messages before index `to`, in one revision of the transcript. */
export interface TranscriptRange {
  revision: number;
  to: number;
}

export interface Pinned {
  type: 'pinned';
  definition: Definition;
  mark: string;
}

export interface Summary {
  type: 'summary';
  text: string;
  usage: Usage;
}

export interface Activities {
  'claudeAgent.pin'(request: Claim): Promise<Parcel<Pinned | Blocked | Failed>>;
  'claudeAgent.ask'(request: AskRequest): Promise<Parcel<Reply | NoReply>>;
  'claudeAgent.tool'(request: ToolRequest): Promise<Parcel<ToolOutcome>>;
  'claudeAgent.notify'(request: { key: string; agents: string[]; context?: unknown }): Promise<void>;
  'claudeAgent.summarize'(
    request: TranscriptRange & { agent: string; contextWindow: number },
  ): Promise<Parcel<Summary | NoReply>>;
  'claudeAgent.archive'(request: TranscriptRange & Claim & { key: string }): Promise<void>;
  'claudeAgent.copy'(request: ReadRequest & { workflowId: string; runId?: string }): Promise<ViewPage>;
}

export const ASK_ACTIVITY: keyof Activities = 'claudeAgent.ask';
