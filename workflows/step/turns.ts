// How a message becomes a turn, and how a turn ends.
import { log, uuid4 } from '@temporalio/workflow';
import { checkMessage, checkMessageId } from '../../protocol/input-checks';
import type { Outcome } from '../../protocol/internal/reads';
import type { Claim, Signals } from '../../protocol/internal/signals';
import { canonicalJson, describeContent, isRecord, type Content } from '../../protocol/messages';
import type { Problem, TurnResult } from '../../protocol/public';
import { forgetSender, rememberSender } from '../runtime/trace-context';
import type { Conversation, Step, Turn } from '../state/conversation';
import { excerptOf } from '../state/details';
import type { Queued } from '../state/queue';
import { spent } from './budgets';
import { closeServerCalls, undoGuesses, withdrawMessages } from './repair';

export type Ending = Problem | Pick<TurnResult, 'stopReason' | 'output'>;

export const STOPPED: Problem = { code: 'stopped', message: 'The turn was stopped.' };

/** Without it, Claude would act on the stopped message along with the next one. */
const STOP_NOTICE = '[The user stopped that request before it was answered. Do not act on it unless they ask again.]';

/** After these, the user's message may be the cause, and would fail every later turn too. */
const WITHDRAWING = new Set(['rejected', 'refusal', 'context_window', 'too_large']);

export function receiveMessage(conversation: Conversation, send: Signals['send']): void {
  const { journal, inbox, uploads, start } = conversation;
  const { messageId, parcel, steer, claim } = (isRecord(send) ? send : {}) as Signals['send'];
  const id = messageId || uuid4();
  const content = parcel ? uploads.tryTake(parcel) : send?.message;
  // A stranger's message leaves no record: it could otherwise take an id from the owner.
  const unrecordable = checkMessageId(id) ?? checkClaim(conversation, claim);
  if (unrecordable) return log.warn('Refused a message', { code: unrecordable.code });
  if (journal.knows(id)) return;

  journal.open(id);
  const problem: Problem | undefined =
    conversation.closing || conversation.ending || (start.oneTurn && steer !== true)
      ? { code: 'closed', message: 'The conversation takes no more messages.' }
      : parcel && content === undefined
        ? { code: 'invalid_input', message: 'Part of the message never arrived. Send it again under a new id.' }
        : (checkMessage(content) ?? inbox.add({ id, content: content as Content, steer: steer === true }));
  if (problem) refuse(conversation, id, problem);
  else rememberSender(id);
}

export function checkClaim({ start }: Conversation, claim: Claim | undefined): Problem | undefined {
  if (!claim || (claim.agent === start.agent && canonicalJson(claim.context) === canonicalJson(start.context)))
    return undefined;
  const other = claim.agent === start.agent ? 'context' : 'agent';
  return {
    code: 'context_mismatch',
    message: `This conversation was started with another ${other}, so the message was refused.`,
  };
}

export function beginTurn(conversation: Conversation): Turn | undefined {
  const queued = conversation.inbox.next();
  if (!queued) return undefined;
  const turn: Turn = {
    id: queued.id,
    messageIds: [],
    steps: 0,
    announcedStep: 0,
    text: '',
    usage: {},
    setbacks: { discards: 0, pauses: 0, overflows: 0, invalidOutputs: 0 },
    stopped: queued.stopped,
  };
  conversation.turn = turn;
  addToTurn(conversation, turn, queued);
  return turn;
}

export function joinSteering({ conversation, turn }: Step): void {
  const { transcript, inbox, journal } = conversation;
  const midReply = transcript.serverCalls.length > 0 || transcript.entries.at(-1)?.role === 'assistant';
  if (midReply) return;
  for (const queued of inbox.take(({ steer }) => steer === true)) {
    journal.join(queued.id, turn.id);
    forgetSender(queued.id);
    addToTurn(conversation, turn, queued);
  }
}

function addToTurn(conversation: Conversation, turn: Turn, { id, content }: Queued): void {
  turn.messageIds.push(id);
  conversation.transcript.append({ message: { role: 'user', content }, messageId: id, fresh: true });
  conversation.exchange = { user: excerptOf(describeContent(content)), claude: '' };
}

/** Stops the running turn or, if none has begun, the one that is about to. */
export function stopTurn(conversation: Conversation): void {
  const { opening, start, turn, inbox } = conversation;
  const target = opening && start.oneTurn ? opening : (turn ?? inbox.first);
  if (target) target.stopped = true;
  conversation.stepScope?.cancel();
}

export function endTurn(conversation: Conversation, turn: Turn, ending: Ending): void {
  const totals = { text: turn.text, ...spent(conversation, turn.usage), steps: turn.steps };
  const outcome: Outcome =
    'code' in ending
      ? { type: 'failure', failure: { ...ending, ...totals } }
      : { type: 'result', result: { ...totals, ...ending } };
  const { transcript } = conversation;
  const code = 'code' in ending ? ending.code : ending.stopReason;
  if (code === 'rejected') undoGuesses(transcript);
  if (WITHDRAWING.has(code)) withdrawMessages(transcript);
  closeServerCalls(transcript);
  if (code === 'stopped' && transcript.entries.at(-1)?.messageId !== undefined)
    transcript.append({ message: { role: 'user', content: STOP_NOTICE }, fresh: true });
  conversation.journal.settle(turn.id, outcome);
  conversation.turn = undefined;
  conversation.lastTurnId = turn.id;
  forgetSender(turn.id);
  log.info('Turn ended', {
    turnId: turn.id,
    steps: turn.steps,
    ending: code,
  });
}

export function refuse(conversation: Conversation, id: string, problem: Problem): void {
  conversation.journal.settle(id, { type: 'failure', failure: { ...problem, text: '', usage: {}, steps: 0 } });
}

export function refuseQueued(conversation: Conversation, problem: Problem): void {
  for (const { id } of conversation.inbox.take(() => true)) refuse(conversation, id, problem);
}
