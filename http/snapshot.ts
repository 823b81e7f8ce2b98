// Reads a turn as it is now, with the calls that hold it up.
import type { Approval, Conversation, TurnRecord, Waiting, WaitOptions } from '../client';
import { ignoring } from './errors';
import { citesEarlierTurn } from './sources';

export interface Snapshot {
  turn: TurnRecord;
  /** The turns before it, if it cites something in them. */
  earlier: TurnRecord[];
  /** What holds the turn up, in its own calls or in those of its sub-agents. */
  waits: (Approval | Waiting)[];
  isBlocked: boolean;
}

/** A handle serves one request, so each request reads these at most once. */
const allTurns = new WeakMap<Conversation, TurnRecord[]>();

export function isOver({ status }: TurnRecord): boolean {
  return status !== 'queued' && status !== 'running';
}

/** That turn and the later ones, or none if it is not there. It is nearly always the latest. */
export async function turnsFrom(chat: Conversation, turnId: string, wait: WaitOptions): Promise<TurnRecord[]> {
  for (let limit = 1; ; limit *= 4) {
    const turns = await chat.turns({ ...wait, limit });
    const index = turns.findLastIndex(({ id }) => id === turnId);
    if (index >= 0) return turns.slice(index);
    if (turns.length < limit) return [];
  }
}

async function turnsBefore(chat: Conversation, { id }: TurnRecord, wait: WaitOptions): Promise<TurnRecord[]> {
  const turns = allTurns.get(chat) ?? (await chat.turns(wait));
  allTurns.set(chat, turns);
  return turns.slice(
    0,
    turns.findLastIndex((turn) => turn.id === id),
  );
}

/** The running turn and those after it, or else the latest. */
export async function currentTurns(chat: Conversation, wait: WaitOptions): Promise<TurnRecord[]> {
  const latest = (await chat.turns({ ...wait, limit: 1 }).catch(ignoring('not_found'))) ?? [];
  const { turnId } = latest[0] ? await chat.state(wait) : {};
  const turns = turnId === undefined || turnId === latest[0]?.id ? [] : await turnsFrom(chat, turnId, wait);
  return turns.length > 0 ? turns : latest;
}

export async function readSnapshot(
  chat: Conversation,
  turnId: string,
  wait: WaitOptions,
): Promise<Snapshot | undefined> {
  const [turn] = await turnsFrom(chat, turnId, wait);
  return turn && snapshotOf(chat, turn, wait);
}

export async function snapshotOf(chat: Conversation, turn: TurnRecord, wait: WaitOptions): Promise<Snapshot> {
  const earlier = citesEarlierTurn(turn) ? await turnsBefore(chat, turn, wait) : [];
  const step = turn.status === 'running' ? turn.steps.at(-1) : undefined;
  const open = step?.calls.filter(({ result }) => result === undefined) ?? [];
  const hasSubAgent = open.some(({ conversationId }) => conversationId);
  const mayBeBlocked = step?.setbacks?.some(({ type }) => type === 'blocked');
  const mayWait = hasSubAgent || open.some(({ waits }) => waits);
  const state = mayWait || mayBeBlocked ? await chat.state(wait) : undefined;
  if (state?.turnId !== turn.id) return { turn, earlier, waits: [], isBlocked: false };

  // The state is newer than the turn, so a call that we do not know may be the turn's own, from a later step.
  const isKnown = ({ callId, agent }: Approval | Waiting): boolean =>
    open.some(({ id }) => id === callId) || (hasSubAgent && agent !== state.agent);
  const waits = [...state.approvals, ...state.waiting.filter(({ background }) => !background)];
  return { turn, earlier, waits: waits.filter(isKnown), isBlocked: state.status === 'blocked' };
}
