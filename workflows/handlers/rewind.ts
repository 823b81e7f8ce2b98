// The `rewind` update. It drops a turn and the later ones, as if their messages had never been sent.
import { condition, log, TemporalFailure } from '@temporalio/workflow';
import { toFailure } from '../../protocol/agent-error';
import type { Claim } from '../../protocol/internal/claim';
import type { ViewProblem } from '../../protocol/internal/turn-facts';
import { MAX_ID_LENGTH } from '../../protocol/limits';
import type { Rewind } from '../../protocol/public';
import type { Conversation } from '../state/conversation';
import { showDetails } from '../state/status';
import { upgrade } from '../step/pinning';
import { dropQueued, dropTurns } from '../step/rewinding';
import { checkClaim } from './messages';
import { noSuchTurn } from './turn-views';

export type RewindRequest = Rewind & { claim?: Claim };

export function checkRewind(conversation: Conversation, request: RewindRequest | undefined): void {
  const problem = problemWith(conversation, request ?? ({} as RewindRequest));
  if (problem) throw toFailure(problem, false);
}

function problemWith(conversation: Conversation, { turnId, rewindId, claim }: RewindRequest): ViewProblem | undefined {
  const { state, turnLog, queue } = conversation;
  const isId = (id: unknown): boolean => typeof id === 'string' && id.length <= MAX_ID_LENGTH;
  if (!isId(turnId) || !isId(rewindId ?? '')) return { code: 'invalid_input', message: 'Give the id of a turn.' };
  const mismatch = checkClaim(conversation, claim);
  if (mismatch || state.stopIds?.includes(rewindId as string)) return mismatch;
  if (state.start.oneTurn || state.lifeCycle.phase !== 'open')
    return { code: 'closed', message: 'Only a conversation that takes more messages can be rewound.' };
  if (queue.has(turnId)) return undefined;
  const turn = turnLog.of(turnId);
  if (!turn) return noSuchTurn(turnId);
  if (turn.id !== turnId)
    return {
      code: 'invalid_input',
      message: `That message steered the turn ${JSON.stringify(turn.id)}. Rewind that turn.`,
    };
  if (!turnLog.all.some((each) => each.number >= turn.number && each.compacted)) return undefined;
  return { code: 'forgotten', message: 'That turn, or a later one, has been compacted, so it cannot be taken back.' };
}

export async function rewind(conversation: Conversation, request: RewindRequest): Promise<void> {
  const { state, turnLog, queue } = conversation;
  const { turnId, rewindId } = request;
  while (conversation.isRewinding) {
    await condition(() => !conversation.isRewinding);
    checkRewind(conversation, request);
  }
  if (state.stopIds?.includes(rewindId as string)) return;
  if (rewindId !== undefined) conversation.rememberStop(rewindId);
  const turn = queue.has(turnId) ? undefined : turnLog.of(turnId);
  dropQueued(conversation, turn ? undefined : turnId);
  if (!turn) return showDetails(conversation);

  conversation.setRewinding(true);
  try {
    // A turn can be logged after the running one without having run, if it was stopped in the queue.
    if (conversation.turn && (turnLog.of(conversation.turn.id)?.number ?? 0) >= turn.number) {
      conversation.stopTurn();
      await condition(() => !conversation.turn);
    }
    const agent = turnLog.all.find((each) => each.number >= turn.number && each.handedOffBy)?.handedOffBy;
    dropTurns(conversation, turn.number);
    if (agent !== undefined) await takeBack(conversation, agent);
  } finally {
    conversation.setRewinding(false);
  }
}

/** The transcript no longer has the hand-off, so the conversation returns to the agent that made it. */
async function takeBack(conversation: Conversation, agent: string): Promise<void> {
  try {
    await upgrade(conversation, { agent });
  } catch (error) {
    if (!(error instanceof TemporalFailure)) throw error;
    log.warn('After a rewind, the earlier agent could not take the conversation back', { agent });
  }
}
