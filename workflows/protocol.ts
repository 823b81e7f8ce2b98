// The one wire contract. Every name and payload here is stored in histories or used by outside
// programs, so it may only gain optional fields.
import type { BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { Block, Content, Message, ResultContent } from './shared/messages';
import type { Page, Parcel } from './shared/pages';
import type { Prices, Usage } from './shared/usage';

export const AGENT_WORKFLOW = 'claudeAgent';
export const CARRIER_WORKFLOW = 'claudeAgentCarrier';
export const DEFAULT_TASK_QUEUE = 'claude-agents';
export const MEMO_KEY = 'claudeAgent';
export const SEARCH_ATTRIBUTES = { agent: 'ClaudeAgentName', status: 'ClaudeAgentStatus' } as const;
/** The id of the turn that a workflow's own input starts. */
export const FIRST_TURN = '(run)';

// Starting and ending

export interface AgentInput {
  agent: string;
  /** With a message, the workflow answers it and completes. */
  message?: Content;
  /** Stays open for `send` signals until `close`. */
  conversation?: boolean;
  context?: unknown;
  /** An earlier transcript to go on from. */
  messages?: Message[];
  // The rest is the library's own.
  /** Stands for `message` and `messages` when they are too large for one payload. */
  opening?: { key: string };
  delegation?: Delegation;
  handover?: Handover;
}

export type Opening = Pick<AgentInput, 'message' | 'messages'>;

/** What a sub-agent inherits from the agent that called it. */
export interface Delegation {
  depth: number;
  maxTokens?: number;
  maxCost?: number;
  prices?: Prices;
}

/** The previous run's state, whole or held by a carrier, and the signals that came after it was taken. */
export interface Handover {
  state: { inline: string } | { carrierId: string };
  signals: HeldSignal[];
}

export interface TurnResult<Output = unknown> {
  text: string;
  output?: Output;
  stopReason: 'end_turn' | 'stop_sequence';
  usage: Usage;
  /** Present when the agent has `prices`. */
  cost?: number;
  steps: number;
  /** Only in a workflow's result that would not fit one payload. The library reads the rest itself. */
  truncated?: true;
}

export type FailureCode =
  | 'invalid_input'
  | 'unknown_agent'
  | 'invalid_context'
  | 'context_mismatch'
  | 'too_large'
  | 'queue_full'
  | 'closed'
  | 'stopped'
  | 'blocked'
  | 'rejected'
  | 'unavailable'
  | 'refusal'
  | 'max_tokens'
  | 'context_window'
  | 'unexpected_stop'
  | 'invalid_output'
  | 'step_limit'
  | 'token_limit'
  | 'cost_limit'
  | 'hook_failed'
  | 'internal';

export interface Problem {
  code: FailureCode;
  message: string;
  requestId?: string;
}

/** The first detail of the `ApplicationFailure` that fails a run. The failure's type is `code`. */
export interface TurnFailure extends Problem {
  /** What Claude wrote last in the turn. */
  text: string;
  usage: Usage;
  cost?: number;
  steps: number;
}

export type Outcome = { type: 'result'; result: TurnResult } | { type: 'failure'; failure: TurnFailure };

// Signals, updates and queries

/** Whose conversation the sender believes this to be. */
export interface Claim {
  agent: string;
  context?: unknown;
}

export interface Send {
  messageId?: string;
  message?: Content;
  /** Stands for `message` when it is too large for one payload. */
  parcel?: Parcel<Content>;
  steer?: boolean;
  claim?: Claim;
}

export interface Signals {
  send: Send;
  stop: undefined;
  resume: undefined;
  close: undefined;
  page: Page;
  /** From a sub-agent, which leaves its approvals to the conversation at the top. */
  escalate: { childId: string; request: Parcel<ApprovalRequest> };
  /** The answer to `escalate`. */
  verdict: Decision;
  /** From a sub-agent. Without a reason, it is no longer blocked. */
  blocked: { childId: string; reason?: string };
}

export type HeldSignal = { [Name in keyof Signals]: { name: Name; payload: Signals[Name] } }[keyof Signals];

/** A carrier's `probe` says how far it is, and asks if it is still needed. `release` says no. */
export const CARRIER_SIGNALS = { probe: 'probe', release: 'release' } as const;

export interface Probe {
  carrierId: string;
  loaded: boolean;
}

export const UPDATES = { approve: 'approve', deny: 'deny', upgrade: 'upgrade' } as const;
export const QUERIES = { state: 'state', transcript: 'transcript', read: 'read', admitted: 'admitted' } as const;

export type RefusalCode = 'invalid_input' | 'unknown_approval' | 'already_decided';
/** The failure type of an update that arrives during a rollover and should be sent again. */
export const ROLLING_OVER = 'rolling_over';

/** The message of a workflow task or query that is failed on purpose. */
export const RELOADING =
  'A query may have run this workflow ahead of its task, so it is loaded again. This is harmless.';

export interface DecisionInput {
  id: string;
  by?: string;
  reason?: string;
}

export interface Decision extends DecisionInput {
  verdict: 'approved' | 'denied' | 'expired';
  tool: string;
  at: string;
}

export interface Approval {
  id: string;
  tool: string;
  /** Exactly what the tool will get. */
  input: unknown;
  /** The agent that made the call, which may be a sub-agent. */
  agent: string;
  callId: string;
  requestedAt: string;
  expiresAt?: string;
}

export interface ApprovalRequest {
  approval: Approval;
  /** From the calling agent up to the one that holds the request. */
  agents: string[];
}

export type Status = 'idle' | 'running' | 'needs_approval' | 'blocked' | 'closed';

export interface ConversationState {
  agent: string;
  status: Status;
  model?: string;
  /** The running turn, or else the latest. */
  turnId?: string;
  queued: number;
  approvals: Approval[];
  decisions: Decision[];
  blocked?: { reason: string; since: string };
  usage: Usage;
  cost?: number;
}

/** Kept in the memo, so that it can be read with no worker and no search attributes. */
export interface Memo {
  agent: string;
  status: Status;
  /** Pages of the input may still be missing. */
  opening?: true;
  closing?: true;
  /** Tells a repeated `run` from another run under the same id. */
  fingerprint?: string;
}

/** What the `read` query serves, as lines of JSON. */
export type View =
  | { name: 'state' }
  | { name: 'transcript'; from: number }
  | { name: 'definition' }
  | { name: 'turn'; id: string; claim?: Claim; eventsAfter?: number }
  | { name: 'held'; key: string }
  | { name: 'snapshot' };

/** Where a history stood. A query may give it as a second argument. */
export interface Position {
  runId: string;
  historyLength: number;
}

export interface ReadRequest {
  view: View;
  offset: number;
}

/** `size` covers the whole view. Under one `version`, a view only grows at its end. */
export interface ViewPage {
  text: string;
  size: number;
  version: number;
}

// Events

export type TurnEvent =
  | { type: 'step'; step: number }
  | { type: 'text'; step: number; text: string }
  | { type: 'thinking'; step: number; text: string }
  /** Discard the text and thinking of this step: they will come again. */
  | { type: 'retry'; step: number; reason: string }
  | { type: 'call'; step: number; id: string; tool: string; input: unknown }
  /** `text` is the start of the result. The transcript has all of it. */
  | { type: 'result'; step: number; id: string; tool: string; isError: boolean; text: string }
  | ({ type: 'approval'; step: number } & Approval)
  | ({ type: 'decision'; step: number } & Decision)
  | { type: 'blocked'; step: number; reason: string }
  | { type: 'compaction'; step: number; dropped: number };

export interface ReplyText {
  text: string;
  thinking: string;
}

export type JournalEvent =
  Exclude<TurnEvent, { type: 'text' | 'thinking' }> | ({ type: 'reply'; step: number } & ReplyText);

/** The lines of the `turn` view. A turn that nobody has heard of has none. */
export type TurnLine =
  /** `turnId` differs from the message's id once the message has steered another turn. */
  | { type: 'turn'; turnId: string }
  | { type: 'event'; seq: number; event: JournalEvent }
  | Outcome
  | { type: 'forgotten' };

/** The end of a growing text, and where in the text it starts. */
export interface Tail {
  offset: number;
  text: string;
}

/** The heartbeat details of a Claude request. */
export interface LiveReply {
  turnId: string;
  step: number;
  /** The journal's position when the request was made, which orders live text among the events. */
  seq: number;
  attempt: number;
  /** How many attempts have failed, and why the last one did. */
  failures: number;
  reason?: string;
  text?: Tail;
  thinking?: Tail;
}

// The pinned definition

export interface Limits {
  maxSteps: number;
  maxParallelCalls: number;
  maxTokens?: number;
  maxCost?: number;
  blockedForMs: number;
  missingToolGraceMs: number;
  streamIdleMs: number;
}

export interface PinnedTool {
  name: string;
  /** The MCP server that listed it. */
  source?: string;
  local?: true;
  atMostOnce?: true;
  /** Needs approval whatever its input. */
  gated?: true;
  approvalTimeoutMs?: number;
}

export interface Definition {
  /** Everything in a request but its messages. */
  request: Omit<BetaMessageStreamParams, 'messages'>;
  tools: PinnedTool[];
  inOrder: boolean;
  typedOutput: boolean;
  limits: Limits;
  prices?: Prices;
  heartbeatTimeoutMs: number;
  compaction: { contextWindow: number; maxBytes: number };
  rollover: { events: number; bytes: number };
  searchAttributes: boolean;
  /** Codecs do not cover failure messages, so under a codec the text goes in the details alone. */
  sealed: boolean;
}

// Activities

export interface Blocked {
  type: 'blocked';
  reason: string;
  /** How long the turn may stay blocked. */
  limitMs: number;
}

export interface Failed {
  type: 'failed';
  problem: Problem;
  /** Set while there is no definition to say so. */
  sealed?: boolean;
}

/** The API refused what was in the request. */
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

export type Refusal = Blocked | Failed | Rejected | TooLong;

export interface AskRequest {
  agent: string;
  turnId: string;
  step: number;
  seq: number;
  /** Which transcript this is: it changes whenever messages are rewritten. */
  revision: number;
  length: number;
  mark?: string;
  /** The messages after the mark, when they are small. */
  added?: Message[];
  /** Results whose content is left out of `added`: the mark of each, by its call's id. */
  cached?: Record<string, string>;
  maxTokens?: number;
  container?: string;
  /** Where the workflow holds the token that resumes a paused reply. */
  resumeKey?: string;
}

export interface Reply {
  type: 'reply';
  mark: string;
  content: Block[];
  stopReason: string | null;
  usage: Usage;
  /** The size of the transcript with this reply, unless server tools have blurred the count. */
  contextTokens?: number;
  refusal?: string;
  container?: { id: string; expiresAt: string };
  resumeToken?: string;
  output?: { value: unknown } | { error: string };
}

export interface Call {
  id: string;
  input: unknown;
  /** The validated input that a person approved, if JSON can hold it. */
  approved?: { input?: unknown };
}

export interface ToolRequest {
  agent: string;
  tool: PinnedTool;
  /** The idempotency key. A large call waits under it in the workflow, in place of `call`. */
  key: string;
  call?: Call;
  context?: unknown;
  /** How many bytes of result the step can still take, when that is less than a full message. */
  room?: number;
}

export interface ToolResult {
  type: 'result';
  content: ResultContent;
  isError?: true;
  /** The worker that ran the tool has the content cached under this. */
  mark?: string;
}

export type ToolOutcome =
  | ToolResult
  | { type: 'needs_approval'; timeoutMs?: number; validated?: unknown }
  | { type: 'delegate'; agent: string; message: string; maxChars: number }
  /** This worker does not have the tool. Another may, during a rolling deploy. */
  | { type: 'missing' }
  /** The call cannot be a local activity after all. */
  | { type: 'not_local' };

export interface Range {
  revision: number;
  /** The messages before this index. */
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
  'claudeAgent.ask'(request: AskRequest): Promise<Parcel<Reply | Refusal>>;
  'claudeAgent.tool'(request: ToolRequest): Promise<Parcel<ToolOutcome>>;
  'claudeAgent.notify'(request: { key: string; agents: string[]; context?: unknown }): Promise<void>;
  'claudeAgent.summarize'(
    request: Range & { agent: string; contextWindow: number },
  ): Promise<Parcel<Summary | Refusal>>;
  'claudeAgent.archive'(request: Range & Claim & { key: string }): Promise<void>;
  'claudeAgent.copy'(request: ReadRequest & { workflowId: string; runId?: string }): Promise<ViewPage>;
}

export const ASK_ACTIVITY: keyof Activities = 'claudeAgent.ask';
