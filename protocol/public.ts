// The contract with any Temporal client, in any language. Programs are written against these names
// and payloads, and histories store them, so they may only gain optional fields.
import type { Citation, Content, Message } from './messages';
import type { Usage } from './usage';

export const AGENT_WORKFLOW = 'claudeAgent';
export const DEFAULT_TASK_QUEUE = 'claude-agents';
export const MEMO_KEY = 'claudeAgent';
export const SEARCH_ATTRIBUTES = { agent: 'ClaudeAgentName', status: 'ClaudeAgentStatus' } as const;
/** The id of the turn that answers the message in a workflow's input. */
export const FIRST_TURN = '(run)';

// Starting and ending

export interface StartInput {
  agent: string;
  /** With a message, the workflow answers it and completes. */
  message?: Content;
  /** Stays open for `send` signals until `close`. */
  conversation?: boolean;
  context?: unknown;
  /** An earlier transcript to go on from. */
  messages?: Message[];
}

export interface TurnResult<Output = unknown> {
  text: string;
  output?: Output;
  stopReason: 'end_turn' | 'stop_sequence';
  usage: Usage;
  /** Present when the agent has `prices`. */
  cost?: number;
  steps: number;
  /** The sources of `text`, if Claude cited any. */
  citations?: readonly Citation[];
  /** The Files API ids of the files that Claude's code made during the turn, if it made any. */
  files?: readonly string[];
  /** Set when a workflow's result was cut to fit one payload. `AgentClient` and `runAgent` read the rest. */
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

/** Why a turn failed, or why a message was not accepted. */
export interface Problem {
  code: FailureCode;
  message: string;
  requestId?: string;
}

/** The first detail of the `ApplicationFailure` that fails a workflow. The failure's type is `code`. */
export interface TurnFailure extends Problem {
  /** What Claude wrote last in the turn. */
  text: string;
  usage: Usage;
  cost?: number;
  steps: number;
}

// Signals, updates and queries

export interface Send {
  messageId?: string;
  message?: Content;
  steer?: boolean;
}

export interface Stop {
  /** Stops only this message's turn, whether it runs or is queued. Default: whichever turn runs. */
  messageId?: string;
  /** A stop that is sent again under the same id does nothing. */
  stopId?: string;
}

export interface PublicSignals {
  send: Send;
  stop: Stop | undefined;
  resume: undefined;
  close: undefined;
}

export const UPDATES = { approve: 'approve', deny: 'deny', upgrade: 'upgrade' } as const;
export const QUERIES = { state: 'state', transcript: 'transcript' } as const;

/** The failure types with which `approve` and `deny` are rejected. */
export type DecisionErrorCode = 'invalid_input' | 'unknown_approval' | 'already_decided';
/** The failure type of an update that arrives during a rollover. The client should send it again. */
export const ROLLING_OVER = 'rolling_over';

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
  /** What Temporal is retrying, and why it last failed. `AgentClient` adds this; the `state` query cannot. */
  retrying?: { what: string; reason: string; attempt: number }[];
  usage: Usage;
  cost?: number;
}

/** The workflow's memo, which a client can read with no worker running and no search attributes. */
export interface Memo {
  agent: string;
  status: Status;
  /** The client may still be uploading pages of the input. */
  opening?: true;
  closing?: true;
  /** The queue is at least half full, so a sender should check that its message was accepted. */
  crowded?: true;
  /** A hash of the input. It tells a repeated `run` from a different one under the same id. */
  fingerprint?: string;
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
  | { type: 'compaction'; step: number; dropped: number }
  /** The API rejected the transcript for `reason`, and accepted it after these `changes`. */
  | { type: 'repair'; step: number; reason: string; changes: string[] };
