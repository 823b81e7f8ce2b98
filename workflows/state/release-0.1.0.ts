// The form in which 0.1.0 saved a conversation. It has no version.
import type { MessageRecord, SavedJournal } from './journal';
import { isClosing } from './life-cycle';
import type { Pin } from './pin';
import type { BlockedTurn, SavedState } from './saved-state';
import type { SavedTranscript } from './transcript';
import type { TurnState } from './turn';
import type { Upload } from './uploads';

type Turn010 = Partial<TurnState> & {
  summaryRefused?: boolean;
  resume?: TurnState['resumption'];
  blocked?: BlockedTurn;
};

type Unchanged = Pick<SavedState, 'container' | 'lastTurnId' | 'exchange' | 'decisions' | 'usage' | 'reportedBlock'>;

export interface State010 {
  start: SavedState['start'];
  fields: Pin & Unchanged & { turn?: Turn010; closing: boolean };
  transcript: Omit<SavedTranscript, 'rejections'> & { refusals: number };
  inbox: SavedState['queue'];
  journal: Omit<SavedJournal, 'records'> & { records: [string, Omit<MessageRecord, 'id'>][] };
  uploads: [string, Omit<Upload, 'key'>][];
}

export function fromRelease010({ start, fields, transcript, inbox, journal, uploads }: State010): SavedState {
  const { definition, upgrade, answered, repin, sealed, contextWindow, turn, closing, ...unchanged } = fields;
  const { summaryRefused, resume, blocked, ...restOfTurn } = turn ?? {};
  const { refusals, ...restOfTranscript } = transcript;
  return {
    start,
    lifeCycle: { phase: closing ? 'closing' : 'open' },
    pin: { definition, upgrade, answered, repin, sealed, contextWindow },
    turn: turn && ({ ...restOfTurn, compactionPostponed: summaryRefused, resumption: resume } as TurnState),
    blocked,
    ...unchanged,
    transcript: { ...restOfTranscript, rejections: refusals },
    turnLog: { count: 0, turns: [] },
    queue: inbox,
    journal: { ...journal, records: journal.records.map(([id, record]) => ({ id, ...record })) },
    uploads: uploads.map(([key, upload]) => ({ key, ...upload })),
  };
}

/**
 * 0.1.0 chose whether to start a carrier by the size of this form, so replaying its histories needs that size.
 * The fields are listed, so that any added since are left out.
 */
export function writeAsRelease010({ state, messages }: { state: SavedState; messages: string[] }): string[] {
  const { turn, transcript, journal } = state;
  const saved: State010 = {
    start: state.start,
    fields: {
      ...pick(state.pin, 'definition', 'upgrade', 'answered', 'repin', 'sealed', 'contextWindow'),
      ...pick(state, 'container', 'lastTurnId', 'exchange', 'decisions', 'usage', 'reportedBlock'),
      turn: turn && {
        ...pick(turn, 'id', 'messageIds', 'steps', 'announcedStep', 'text', 'usage', 'setbacks'),
        ...pick(turn, 'maxTokens', 'mustCompact', 'stopped'),
        summaryRefused: turn.compactionPostponed,
        resume: turn.resumption,
        blocked: state.blocked,
      },
      closing: isClosing(state.lifeCycle),
    },
    transcript: {
      entries: transcript.entries.map((entry) => ({ ...entry, turn: undefined, step: undefined })),
      ...pick(transcript, 'revision', 'serverCalls', 'mark', 'measured'),
      refusals: transcript.rejections,
    },
    inbox: state.queue,
    journal: {
      ...pick(journal, 'seq', 'settled'),
      events: journal.events.filter(({ aside }) => !aside),
      records: journal.records.map(({ id, joined, outcome }) => [id, { joined, outcome }]),
    },
    uploads: state.uploads.map(({ key, text, size, touchedAt }) => [key, { text, size, touchedAt }]),
  };
  return [JSON.stringify(saved), ...messages];
}

function pick<T, Key extends keyof T>(from: T, ...keys: Key[]): Pick<T, Key> {
  return Object.fromEntries(keys.map((key) => [key, from[key]])) as Pick<T, Key>;
}
