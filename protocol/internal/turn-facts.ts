// What the workflow records about turns beside the transcript, and how the `turns` and `request` views serve it.
import type { Content, ReplyText } from '../messages';
import type { Decision, Problem } from '../public';
import type { CallRecord, StepRecord, TurnRecord } from '../turns';
import type { Variables } from '../request-params';
import type { Definition } from './definition';

/** A turn without what the transcript already holds. */
export interface TurnFacts extends Omit<TurnRecord, 'message' | 'steering' | 'steps'> {
  /** The turn's own, and then those that steered it. */
  messages: MessageFacts[];
  steps: StepFacts[];
  /** The agent that had the conversation before this turn handed it off. */
  handedOffBy?: string;
}

export interface MessageFacts {
  id: string;
  beforeStep: number;
  /** `onMessage` added a last block that is for Claude alone. */
  hasNote?: true;
  /** Set if the transcript does not have the message: it is queued, was taken back, or was changed by a repair. */
  content?: Content;
}

export interface StepFacts extends Pick<
  StepRecord,
  'number' | 'model' | 'files' | 'cost' | 'context' | 'startedAt' | 'repliedAt' | 'setbacks'
> {
  usage?: StepRecord['usage'];
  /** Claude's reply was whole. The transcript has it, unless it was empty. */
  replied?: true;
  /** What readers were shown of a reply that the transcript never got. */
  shown?: ReplyText;
  calls?: CallFacts[];
  /** How to build its request again, or why that cannot be done. */
  request?: RequestFacts | LostRequest;
}

export type CallFacts = Pick<CallRecord, 'id' | 'idempotencyKey' | 'conversationId' | 'endedAt' | 'waits' | 'queued'>;

export interface RequestFacts extends Pick<Variables, 'maxTokens' | 'container'> {
  /** It held this many of the transcript's messages. */
  length: number;
  batched?: true;
}

export type LostRequest = 'rewritten' | 'upgraded' | 'resumed';

/** A message of the transcript is a user's, or the reply of a step. With neither, it holds results or a notice. */
export interface Place {
  messageId?: string;
  step?: number;
}

export type ViewProblem = Omit<Problem, 'code'> & { code: Problem['code'] | 'not_found' | 'forgotten' };

/** The first line of the `turns` view. Then come the messages of each turn, one for each of its `places`. */
export type TurnsHead =
  | { problem: ViewProblem }
  | { turns: { facts: TurnFacts; places: Place[] }[]; decisions: Decision[]; hasEarlier: boolean };

/** The first line of the `request` view. Then come the request's messages. */
export type RequestHead =
  { problem: ViewProblem } | ({ definition: Definition; model?: string } & Omit<RequestFacts, 'length'>);
