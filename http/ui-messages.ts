// The AI SDK's messages, as far as we use them. They are written out here so that `ai` is no dependency.
import type { TurnRecord } from '../client';

/** The metadata of a reply. */
export interface ChatMetadata {
  /** `waiting`: a call waits for a person or an outside result. `blocked`: an operator must mend something. */
  status: TurnRecord['status'] | 'waiting' | 'blocked';
  /** `tool` and `timer` mean that a call in the background began the turn, so no user's message comes before it. */
  origin?: TurnRecord['origin'];
  /** The number of its latest step. */
  step?: number;
  startedAt?: string;
  /** Why it failed, in words for the end user. */
  error?: { code: string; message: string };
  /** Some or all of the turn is no longer kept. */
  compacted?: true;
}

/** The data parts of a reply, by name. */
export type ChatData = {
  approval: { toolCallId: string; tool: string; status: 'waiting' | 'approved' | 'denied' | 'expired' | 'withdrawn' };
};

export interface ToolPart {
  type: `tool-${string}`;
  toolCallId: string;
  state:
    | 'input-available'
    | 'approval-requested'
    | 'approval-responded'
    | 'output-available'
    | 'output-error'
    | 'output-denied';
  input: unknown;
  /** False only while the page is asked for the result. */
  providerExecuted: boolean;
  output?: unknown;
  preliminary?: boolean;
  errorText?: string;
  approval?: { id: string; approved?: boolean; reason?: string };
}

/** A part that travels as one chunk of the same shape. */
export type PlainPart =
  | { type: 'file'; mediaType: string; url: string; filename?: string }
  | { type: 'source-url'; sourceId: string; url: string; title?: string }
  | { type: 'source-document'; sourceId: string; mediaType: string; title: string }
  | { type: 'data-approval'; id: string; data: ChatData['approval'] };

export type TextPart = { type: 'text' | 'reasoning'; text: string; state?: 'done' };
export type Part = ToolPart | PlainPart | TextPart | { type: 'step-start' };

/** A message as the page gets it. It has the shape of the AI SDK's `UIMessage`. */
export interface ChatMessage {
  id: string;
  role: 'user' | 'assistant';
  parts: Part[];
  metadata?: ChatMetadata;
}

export type Chunk = { type: string } & Record<string, unknown>;

const REPLY_SUFFIX = ':reply';

/** The page replaces messages by id, so a reply's id must differ from the user's, and be the same on every route. */
export function replyIdOf(turnId: string): string {
  return turnId + REPLY_SUFFIX;
}

/** Takes the id of a reply, or of a user's message. */
export function turnIdOf(messageId: string): string {
  return messageId.endsWith(REPLY_SUFFIX) ? messageId.slice(0, -REPLY_SUFFIX.length) : messageId;
}

export function isToolPart(part: Part): part is ToolPart {
  return part.type.startsWith('tool-');
}

export function hasEnded({ state, preliminary }: ToolPart): boolean {
  return typeof state === 'string' && state.startsWith('output-') && preliminary !== true;
}
