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
    queue: inbox,
    journal: { ...journal, records: journal.records.map(([id, record]) => ({ id, ...record })) },
    uploads: uploads.map(([key, upload]) => ({ key, ...upload })),
  };
}

/** 0.1.0 chose whether to start a carrier by the size of this form, so replaying its histories needs that size. */
export function toRelease010(state: SavedState): State010 {
  const { start, lifeCycle, pin, turn, blocked, transcript, queue, journal, uploads, ...unchanged } = state;
  const { compactionPostponed, resumption, ...restOfTurn }: Partial<TurnState> = turn ?? {};
  const { rejections, ...restOfTranscript } = transcript;
  return {
    start,
    fields: {
      ...pin,
      ...unchanged,
      turn: turn && { ...restOfTurn, summaryRefused: compactionPostponed, resume: resumption, blocked },
      closing: isClosing(lifeCycle),
    },
    transcript: { ...restOfTranscript, refusals: rejections },
    inbox: queue,
    journal: { ...journal, records: journal.records.map(({ id, ...record }) => [id, record]) },
    uploads: uploads.map(({ key, ...upload }) => [key, upload]),
  };
}
