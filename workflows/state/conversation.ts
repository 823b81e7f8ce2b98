import type { CancellationScope } from '@temporalio/workflow';
import type { Pinned } from '../../protocol/internal/activities';
import type { Definition } from '../../protocol/internal/definition';
import type { Delegation } from '../../protocol/internal/input';
import type { ApprovalRequest } from '../../protocol/internal/signals';
import type { Approval, Decision, Problem } from '../../protocol/public';
import type { Usage } from '../../protocol/usage';
import type { Exchange } from './details';
import { Journal, type SavedJournal } from './journal';
import { Inbox, type SavedInbox } from './queue';
import { Transcript, type SavedTranscript } from './transcript';
import { Uploads, type SavedUploads } from './uploads';

export interface Start {
  agent: string;
  context: unknown;
  /** The workflow completes with its first turn. */
  oneTurn: boolean;
  delegation?: Delegation;
}

export interface Turn {
  id: string;
  /** The messages that this turn answers: its own, and those that steered it. */
  messageIds: string[];
  /** Replies in the transcript so far. */
  steps: number;
  announcedStep: number;
  text: string;
  usage: Usage;
  /** Setbacks since the turn last moved on, each of which is bounded. */
  setbacks: { discards: number; pauses: number; overflows: number; invalidOutputs: number };
  /** More room than the agent gives, after a reply was cut off. */
  maxTokens?: number;
  /** The API has said that the transcript is too long. */
  mustCompact?: boolean;
  /** Claude gave no summary, so none is asked for again until one is needed. */
  summaryRefused?: boolean;
  resume?: { token: string; revision: number };
  blocked?: Blockage & { retries: number; delayMs: number; resumed?: boolean };
  stopped?: boolean;
}

export interface Blockage {
  reason: string;
  since: number;
}

interface Child {
  escalate(request: ApprovalRequest): void;
  blocked?: Blockage;
}

const CARRIED = [
  'definition',
  'upgrade',
  'answered',
  'repin',
  'sealed',
  'contextWindow',
  'container',
  'turn',
  'lastTurnId',
  'exchange',
  'decisions',
  'usage',
  'closing',
  'reportedBlock',
] as const;

interface Saved {
  start: Start;
  fields: Pick<Conversation, (typeof CARRIED)[number]>;
  transcript: SavedTranscript;
  inbox: SavedInbox;
  journal: SavedJournal;
  uploads: SavedUploads;
}

/** Everything that a conversation knows. */
export class Conversation {
  readonly transcript: Transcript;
  readonly inbox: Inbox;
  readonly journal: Journal;
  readonly uploads: Uploads;

  definition?: Definition;
  /** Adopted at the next step. */
  upgrade?: Pinned;
  /** Until Claude has answered once, nothing depends on the definition, and a fixed one may replace it. */
  answered = false;
  repin = false;
  /** Whether failures keep their reasons out of their messages. Assumed until a worker has said. */
  sealed = true;
  /** The model's window, once the API has said that it is smaller than the definition's. */
  contextWindow?: number;
  container?: { id: string; expiresAt: string; turnId: string };
  turn?: Turn;
  lastTurnId?: string;
  exchange?: Exchange;
  decisions: Decision[] = [];
  usage: Usage = {};
  /** Takes no more messages, and ends once the stored ones are answered. */
  closing = false;
  /** The reason that this sub-agent last gave its parent for being blocked. */
  reportedBlock?: string;

  // The rest belongs to one step or one run, and no rollover carries it.

  /** Ends the conversation as soon as no turn runs. */
  ending?: Problem;
  cancelled = false;
  closed = false;
  /** Set while pages of the workflow's input are awaited. */
  opening?: { done: Promise<void>; stopped?: boolean };
  stepScope?: CancellationScope;
  readonly approvals = new Map<string, Approval>();
  /** Values too large for an activity's input, as JSON, for the activity to query. */
  readonly held = new Map<string, string>();
  /** Running sub-agents, by workflow id. */
  readonly children = new Map<string, Child>();
  /** The parent's answers to this sub-agent's requests. */
  readonly verdicts = new Map<string, Decision>();

  constructor(
    readonly start: Start,
    saved?: Saved,
    messages: string[] = [],
  ) {
    this.transcript = new Transcript(saved?.transcript, messages);
    this.inbox = new Inbox(saved?.inbox);
    this.journal = new Journal(saved?.journal);
    this.uploads = new Uploads(saved?.uploads);
    Object.assign(this, saved?.fields);
  }

  /** The state as lines of JSON. Messages are JSON already, and each keeps a line of its own. */
  snapshot(): string[] {
    const saved: Saved = {
      start: this.start,
      fields: Object.fromEntries(CARRIED.map((field) => [field, this[field]])) as Saved['fields'],
      transcript: this.transcript.save(),
      inbox: this.inbox.save(),
      journal: this.journal.save(),
      uploads: this.uploads.save(),
    };
    return [JSON.stringify(saved), ...this.transcript.lines()];
  }

  static fromSnapshot([head = '', ...messages]: string[]): Conversation {
    const saved = JSON.parse(head) as Saved;
    return new Conversation(saved.start, saved, messages);
  }

  /** Lets activities query `value` under `key` while `use` runs. */
  async holding<T>(key: string, value: unknown, use: () => Promise<T>): Promise<T> {
    this.held.set(key, JSON.stringify(value));
    try {
      return await use();
    } finally {
      this.held.delete(key);
    }
  }
}

/** What every part of a step works on. */
export interface Step {
  conversation: Conversation;
  definition: Definition;
  turn: Turn;
  /** Counted from 1 in each turn. */
  number: number;
}
