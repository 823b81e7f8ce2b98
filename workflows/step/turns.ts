// How a steering message joins a turn, and how a turn ends.
import { log } from '@temporalio/workflow';
import type { Outcome } from '../../protocol/internal/reads';
import { STOP_NOTICE } from '../../protocol/notices';
import type { Problem, TurnResult } from '../../protocol/public';
import { forgetSender } from '../sdk/async-context';
import type { Conversation } from '../state/conversation';
import { unanswered } from '../state/journal';
import type { Queued } from '../state/queue';
import type { Turn } from '../state/turn';
import { dropUncheckedMessages } from './check-messages';
import { adoptPendingClaim } from './pinning';
import { undoGuesses } from './release-0.1.0-repair';
import { closeServerCalls, withdrawMessages } from './repair';
import { reportTurn } from './reports';
import type { Step } from './step';

export type TurnEnd = Problem | Pick<TurnResult, 'stopReason' | 'output'>;

export const STOPPED: Problem = { code: 'stopped', message: 'The turn was stopped.' };

/** The user's message may have caused these failures. Left in the transcript, it would fail every later turn too. */
const WITHDRAWING = new Set(['rejected', 'refusal', 'context_window', 'too_large', 'declined']);

export function joinSteering({ conversation, turn }: Step): void {
  const { transcript, queue } = conversation;
  const midReply = transcript.serverCalls.length > 0 || transcript.entries.at(-1)?.role === 'assistant';
  if (midReply) return;
  for (const queued of queue.take(({ steer }) => steer === true)) {
    forgetSender(queued.id);
    conversation.addToTurn(turn, queued);
  }
}

/** Leaves the transcript ready for the next message, and gives the turn's readers its outcome. */
export function endTurn(conversation: Conversation, turn: Turn, end: TurnEnd): void {
  const totals = { text: turn.text, ...conversation.withCost(turn.usage), steps: turn.steps };
  const outcome: Outcome =
    'code' in end
      ? { type: 'failure', failure: { ...end, ...totals } }
      : { type: 'result', result: { ...totals, citations: turn.citations, files: turn.files, ...end } };
  const { transcript } = conversation;
  const code = 'code' in end ? end.code : end.stopReason;
  dropUncheckedMessages(conversation);
  if (code === 'rejected') undoGuesses(transcript);
  // Nobody can send a call's outcome again, so it goes only if the API itself may have objected to it.
  if (WITHDRAWING.has(code)) withdrawMessages(transcript, (id) => code === 'declined' && isOutcome(conversation, id));
  closeServerCalls(transcript);
  if (code === 'stopped' && transcript.entries.at(-1)?.messageId !== undefined)
    transcript.append({ message: { role: 'user', content: STOP_NOTICE }, fresh: true });
  conversation.endTurn(turn, outcome);
  reportTurn(conversation, turn, outcome);
  adoptPendingClaim(conversation);
  forgetSender(turn.id);
  log.info('Turn ended', { turnId: turn.id, steps: turn.steps, ending: code });
}

/** Ends the turns of queued messages, which Claude then never sees. */
export function endQueued(conversation: Conversation, problem: Problem, wanted: (queued: Queued) => boolean): void {
  for (const queued of conversation.queue.take(wanted)) {
    conversation.failQueued(queued, problem);
    reportTurn(conversation, queued, unanswered(problem));
    forgetSender(queued.id);
  }
}

function isOutcome({ turnLog }: Conversation, messageId: string): boolean {
  const turn = turnLog.of(messageId);
  return turn?.id === messageId && turn.origin !== 'user';
}
