// Everything that outlives a rollover, as one object. `Conversation` and its parts change this very
// object, and a rollover writes it out whole, so no field can be forgotten. Make a new field optional,
// since states that earlier releases saved do not have it.
import type { TurnReport } from '../../protocol/internal/activities';
import type { Delegation } from '../../protocol/internal/input';
import type { Claim } from '../../protocol/internal/claim';
import type { EndedTurn, Ownership } from '../../protocol/public';
import type { Usage } from '../../protocol/usage';
import type { SavedJournal } from './journal';
import type { LifeCycle } from './life-cycle';
import type { Pin } from './pin';
import type { Queued } from './queue';
import type { SavedTranscript } from './transcript';
import type { TurnState } from './turn';
import type { SavedTurns } from './turn-log';
import type { Upload } from './uploads';
import type { SavedWaits } from './waits';

/** Raise it when an older worker would misread the new form, and migrate the old form in `snapshot.ts`. */
export const STATE_VERSION = 1;

export interface Start extends Ownership {
  agent: string;
  context: unknown;
  /** The workflow completes with its first turn. */
  oneTurn: boolean;
  delegation?: Delegation;
}

/** Why the running turn waits for a person, and when it will try again by itself. */
export interface BlockedTurn {
  reason: string;
  since: number;
  retries: number;
  delayMs: number;
  /** A person has asked it to try again now. */
  resumed?: boolean;
}

/** The start of the latest message, and of Claude's answer to it. The Temporal UI shows them. */
export interface Exchange {
  user: string;
  claude: string;
}

export interface SavedState extends SavedWaits {
  start: Start;
  /** The agents and contexts that it has had before, and that a sender may still name. */
  formerClaims?: Claim[];
  /** Set for a one-turn run whose text someone may read as it comes. */
  watched?: true;
  lifeCycle: LifeCycle;
  pin: Pin;
  turn?: TurnState;
  blocked?: BlockedTurn;
  lastTurnId?: string;
  /** The container of Claude's code execution. Only `id` is read. The rest keeps the size that 0.1.0's histories need. */
  container?: { id: string; expiresAt: string; turnId: string };
  exchange?: Exchange;
  usage: Usage;
  /** The reason that this sub-agent last gave its parent for being blocked. */
  reportedBlock?: string;
  /** The finished parts of a summary of the messages before `to`. They are kept even if the turn ends. */
  partialSummary?: { revision: number; to: number; offset: number; text: string };
  /** The ids of the latest stops and rewinds, which a client may send again. */
  stopIds?: string[];
  /** Turns in a row that no user's message began. */
  unpromptedTurns?: number;
  /** The ended turns that `onTurnEnd` has yet to take. */
  unreported?: TurnReport[];
  /** Turns that ended before any worker had said whether the agent has that hook. */
  endedEarly?: EndedTurn[];
  transcript: SavedTranscript;
  turnLog: SavedTurns;
  queue: Queued[];
  journal: SavedJournal;
  uploads: Upload[];
}

export function initialState(start: Start, watched?: true): SavedState {
  return {
    start,
    watched,
    lifeCycle: { phase: 'open' },
    pin: { answered: false, repin: false, sealed: true },
    usage: {},
    decisions: [],
    transcript: { entries: [], revision: 0, serverCalls: [], rejections: 0 },
    turnLog: { count: 0, turns: [] },
    queue: [],
    journal: { seq: 0, records: [], settled: [], events: [] },
    uploads: [],
  };
}
