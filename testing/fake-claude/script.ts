import type Anthropic from '@anthropic-ai/sdk';
import { checkInterruption, checkReply, checkStatus } from './script-options';

/** The body of a Messages API request. */
export type FakeRequest = Anthropic.Beta.Messages.MessageCreateParams;

/** Answers in order, or a function that picks one for each request. */
export type Script = readonly Scripted[] | Player;

type Player = (request: FakeRequest, sender: { apiKey?: string }) => Scripted | Promise<Scripted>;

/** One answer, as plain JSON. Make it with `reply` or `fault`; a bare string is a text reply. */
export type Scripted = string | Reply | Fault;

/** A content block of any type, those newer than the SDK included. */
export type ScriptedBlock = Anthropic.Beta.BetaContentBlock | { type: string; [field: string]: unknown };

/** A call in `reply.calls`. A `tool_use` block in `reply.blocks` takes `inputJson` and `leaveOpen` too. */
export type ScriptedCall = {
  /** The tool's name. */
  name: string;
  /** Default: a new one each time that it is played. */
  id?: string;
  /** Leaves out the call's `content_block_stop` event. */
  leaveOpen?: boolean;
} & (
  | {
      /** The call's input. */
      input: unknown;
    }
  | {
      /** Streamed as the input exactly as it is, valid JSON or not. A request that does not stream gets `{}`. */
      inputJson: string;
    }
);

export interface ReplyOptions {
  /** Default: `tool_use` if the reply holds a call, otherwise `end_turn`. */
  stopReason?: Anthropic.Beta.BetaStopReason | (string & {}) | null;
  /** Text that comes before the calls. */
  text?: string;
  /** Adds a leading thinking block, whose signature binds it to this conversation. */
  thinking?: string;
  /** Replaces fields of the estimated usage. */
  usage?: Partial<Anthropic.Beta.BetaUsage>;
  /** Default: the model of the request. */
  model?: string;
  /** Other fields of the message, such as `container`, `stop_details` or `stop_sequence`. */
  message?: Record<string, unknown>;
  /** The wait before the first byte, or before a batch has it. */
  delayMs?: number;
  /** In a batch: a cancel comes too late, and the request succeeds at once. */
  outrunsCancel?: boolean;
  /** The wait between deltas. */
  chunkDelayMs?: number;
  /** The size of a delta. By default a block has at most 20. */
  chunkChars?: number;
}

export interface Reply extends ReplyOptions {
  kind: 'reply';
  content: readonly ScriptedBlock[];
}

export interface StatusOptions {
  /** The error's message. */
  message?: string;
  /** Default: the type that the API gives this status. */
  type?: string;
  /** Sent as `error_code` in the error's details. */
  errorCode?: string;
  /** Other fields of the error's details. */
  details?: Record<string, unknown>;
  /** The response's headers, such as `retry-after`. */
  headers?: Record<string, string>;
}

interface InterruptionOptions {
  /** The wait between the text and the failure. */
  holdMs?: number;
  /** Replaces fields of the usage in `message_start`. */
  usage?: Partial<Anthropic.Beta.BetaUsage>;
}

export type Interruption = InterruptionOptions & { text?: string } & (
    { kind: 'errorEvent'; type: string } | { kind: 'cut' | 'earlyEnd' | 'silence' }
  );

export type Fault =
  | Interruption
  | ({ kind: 'status'; status: number } & StatusOptions)
  | { kind: 'notAMessage' }
  | { kind: 'expired' }
  | { kind: 'truncatedCall'; name: string; partialJson: string }
  | { kind: 'raw'; sse: string };

function replyOf(maker: string, content: readonly ScriptedBlock[], options?: ReplyOptions): Scripted {
  checkReply(`reply.${maker}`, options);
  return { ...options, kind: 'reply', content };
}

function blockOf(call: ScriptedCall): ScriptedBlock {
  return { type: 'tool_use', ...call, caller: { type: 'direct' } };
}

function interruption(fields: Interruption, options?: InterruptionOptions): Scripted {
  checkInterruption(`fault.${fields.kind}`, options);
  return { ...options, ...fields };
}

/** What Claude says. A call without an id gets a new one each time it is played. */
export const reply = {
  /** A text reply, which ends the turn. */
  text: (text: string, options?: ReplyOptions): Scripted => replyOf('text', [{ type: 'text', text }], options),
  /** A reply that calls one tool. */
  call: (name: string, input: unknown, options?: ReplyOptions): Scripted =>
    replyOf('call', [blockOf({ name, input })], options),
  /** A reply that calls several tools at once. */
  calls: (list: readonly ScriptedCall[], options?: ReplyOptions): Scripted =>
    replyOf('calls', list.map(blockOf), options),
  /** Any content blocks, sent as they are. */
  blocks: (content: readonly ScriptedBlock[], options?: ReplyOptions): Scripted => replyOf('blocks', content, options),
};

/** The ways in which a request fails. */
export const fault = {
  /** An HTTP error in the API's shape. */
  status: (status: number, options?: StatusOptions): Scripted => {
    checkStatus('fault.status', options);
    return { ...options, kind: 'status', status };
  },
  /** HTTP 200 and some text, then an `error` event. */
  errorEvent: (text: string, type = 'overloaded_error', options?: InterruptionOptions): Scripted =>
    interruption({ kind: 'errorEvent', text, type }, options),
  /** Some text, then the connection drops. */
  cut: (text: string, options?: InterruptionOptions): Scripted => interruption({ kind: 'cut', text }, options),
  /** Some text, then the response ends cleanly without `message_stop`. */
  earlyEnd: (text: string, options?: InterruptionOptions): Scripted =>
    interruption({ kind: 'earlyEnd', text }, options),
  /** The message starts, then nothing comes until the client hangs up. */
  silence: (text?: string, options?: InterruptionOptions): Scripted => interruption({ kind: 'silence', text }, options),
  /** HTTP 200 with a web page, as from a proxy. */
  notAMessage: (): Scripted => ({ kind: 'notAMessage' }),
  /** In a batch: the request's 24 hours have passed. */
  expired: (): Scripted => ({ kind: 'expired' }),
  /** `max_tokens` is reached inside a call's JSON. */
  truncatedCall: (name: string, partialJson: string): Scripted => ({ kind: 'truncatedCall', name, partialJson }),
  /** Server-sent events, sent as they are. */
  raw: (sse: string): Scripted => ({ kind: 'raw', sse }),
};

/** Turns a script into a function that gives the next answer, and throws when there is none. */
export function playerOf(script: Script): Player {
  if (typeof script === 'function') return script;
  let played = 0;
  return () => {
    const next = script[played];
    if (next === undefined) throw new Error(`The fake Claude's script ran out: all ${played} entries were played.`);
    played++;
    return next;
  };
}
