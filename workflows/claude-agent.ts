import { CancellationScope, CancelledFailure } from '@temporalio/workflow';
import { toFailure } from '../protocol/agent-error';
import { checkInput, withoutNulls } from '../protocol/input-checks';
import type { AgentInput, Handover } from '../protocol/internal/input';
import type { Outcome } from '../protocol/internal/reads';
import { jsonBytes } from '../protocol/limits';
import { cutText } from '../protocol/pages';
import { FIRST_TURN, type TurnResult } from '../protocol/public';
import type { Usage } from '../protocol/usage';
import { Mailbox } from './handlers/router';
import { converse } from './loop';
import { guardAgainstRunAhead } from './sdk/late-query';
import { Conversation } from './state/conversation';
import { publishStatus } from './state/status';
import { refuseQueued, stopTurn } from './step/turns';
import { open } from './transfer/opening';
import { restore, Rollover } from './transfer/rollover';

/**
 * One conversation with an agent. Given a `message`, it completes with the answer. Given
 * `conversation: true`, it answers `send` signals until `close`, and completes with its usage.
 */
export async function claudeAgent(given: AgentInput): Promise<TurnResult | { usage: Usage }> {
  const input = withoutNulls(given);
  const root = CancellationScope.current();
  // Cancellation becomes a stop and a close, so that calls are answered and readers are told.
  return CancellationScope.nonCancellable(async () => {
    guardAgainstRunAhead();
    const mailbox = new Mailbox(input?.handover);
    const conversation = input?.handover ? await takeOver(input.handover, mailbox) : begin(input, mailbox);
    root.cancelRequested.catch(() => {
      conversation.cancelled = true;
      conversation.ending ??= { code: 'closed', message: 'The conversation was cancelled.' };
      stopTurn(conversation);
    });

    await converse(conversation, new Rollover(conversation, mailbox));
    return finish(conversation);
  });
}

function begin(input: AgentInput, mailbox: Mailbox): Conversation {
  const problem = checkInput(input);
  if (problem) {
    mailbox.listen();
    // No worker has said yet whether it has a codec, and a fault in a history quotes from it.
    throw toFailure({ ...problem, text: '', usage: {}, steps: 0 }, input?.messages !== undefined);
  }
  const { agent, context, delegation } = input;
  const conversation = new Conversation({ agent, context, delegation, oneTurn: input.conversation !== true });
  open(conversation, input);
  mailbox.deliverTo(conversation);
  mailbox.listen();
  return conversation;
}

async function takeOver(handover: Handover, mailbox: Mailbox): Promise<Conversation> {
  mailbox.listen();
  const conversation = await restore(handover);
  mailbox.deliverTo(conversation);
  return conversation;
}

function finish(conversation: Conversation): TurnResult | { usage: Usage } {
  const { ending, sealed, usage } = conversation;
  refuseQueued(conversation, ending ?? { code: 'closed', message: 'The run ended before this message was read.' });
  conversation.closed = true;
  publishStatus(conversation);

  if (conversation.cancelled) throw new CancelledFailure('The conversation was cancelled.');
  const outcome = conversation.start.oneTurn ? conversation.journal.outcomeOf(FIRST_TURN) : undefined;
  if (outcome) return completion(outcome, sealed);
  if (ending) throw toFailure({ ...ending, text: '', usage, steps: 0 }, sealed);
  return { usage };
}

const MAX_RESULT_BYTES = 1_000_000;
const CUT_TEXT_CHARS = 100_000;

function completion(outcome: Outcome, sealed: boolean): TurnResult {
  if (outcome.type === 'failure') {
    throw toFailure({ ...outcome.failure, text: cutText(outcome.failure.text, CUT_TEXT_CHARS) }, sealed);
  }
  const { result } = outcome;
  if (jsonBytes(result) <= MAX_RESULT_BYTES) return result;
  return { ...result, text: cutText(result.text, CUT_TEXT_CHARS), output: undefined, truncated: true };
}
