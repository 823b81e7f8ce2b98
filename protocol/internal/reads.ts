// How clients and activities read a conversation: by paged queries, and from a request's heartbeats.
import type { ReplyText } from '../messages';
import type { TurnEvent, TurnFailure, TurnResult } from '../public';
import type { Claim } from './claim';

export const INTERNAL_QUERIES = { read: 'read', admitted: 'admitted' } as const;

/** A part of the state that the `read` query serves, as lines of JSON. */
export type View =
  | { name: 'state' }
  /** With `known`, the digests of texts that the reader has, it is an outline. `withHead` puts
   * what an export has besides messages in a first line. A 0.1.0 worker ignores both.
   */
  | { name: 'transcript'; from: number; known?: string[]; withHead?: true }
  | { name: 'definition' }
  | { name: 'context' }
  /** Only with `subAgents` does it have `sub_agent` events, which a 0.1.0 client would pass on to its program. */
  | { name: 'turn'; id: string; claim?: Claim; eventsAfter?: number; subAgents?: true }
  | { name: 'turns'; limit?: number; before?: string; claim?: Claim; known?: string[] }
  | { name: 'request'; turnId: string; step: number; claim?: Claim }
  /** A value that is too large for an activity's input. The workflow holds it while that activity runs. */
  | { name: 'held'; key: string }
  /** The saved state, during a rollover. */
  | { name: 'snapshot' };

export interface ReadRequest {
  view: View;
  offset: number;
}

/** How a turn ended. */
export type Outcome = { type: 'result'; result: TurnResult } | { type: 'failure'; failure: TurnFailure };

/** The journal keeps a reply as one event. The client turns it into `text` and `thinking` events. */
export type JournalEvent =
  Exclude<TurnEvent, { type: 'text' | 'thinking' | 'progress' }> | ({ type: 'reply'; step: number } & ReplyText);

/** The lines of the `turn` view. The view of an unknown message id has none. */
export type TurnLine =
  /**
   * `turnId` differs from the message's id when the message steered another turn. A rewind frees an id, and `reuses`
   * counts how often it has been sent again since.
   */
  | { type: 'turn'; turnId: string; freed?: true; reuses?: number }
  | { type: 'event'; seq: number; event: JournalEvent }
  | Outcome
  /** The outcome is so old that the journal has dropped it. */
  | { type: 'forgotten' };

/** The end of a growing text, and where in the text it starts. */
export interface Tail {
  offset: number;
  text: string;
}

/** The heartbeat details of a Claude request, or an entry in its stream on a channel. */
export interface LiveReply {
  turnId: string;
  step: number;
  /** The journal's sequence number when the request was made. It places live text among the events. */
  seq: number;
  attempt: number;
  /** How many attempts have failed, and why the last one did. */
  failures: number;
  reason?: string;
  text?: Tail;
  thinking?: Tail;
  /** How often new text gets a heartbeat. Absent if it only goes with those that keep the request alive. */
  intervalMs?: number;
}

/** An entry in a call's stream on a channel, or the field `progress` of its heartbeat details. */
export interface LiveProgress {
  callId: string;
  attempt: number;
  /** How many values the attempt has reported. */
  count: number;
  data: unknown;
  /** How often a new value gets a heartbeat. Absent if it only goes with those that keep the call alive. */
  intervalMs?: number;
}
