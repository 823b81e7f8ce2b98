// What each stop reason means for the turn.
import type { NoReply, Reply } from '../../protocol/internal/activities';
import { isCall, replyText, textOf } from '../../protocol/messages';
import { WRONG_OUTPUT_START } from '../../protocol/notices';
import { failed } from '../../protocol/results';
import { hasFix } from '../runtime/fixes';
import type { Step } from './step';
import type { TurnEnd } from './turns';

const MAX_DISCARDS = 2;
const MAX_PAUSES = 10;
const MAX_REASKS = 2;

type Judgement = { type: 'commit' } | { type: 'ask_again' } | NoReply;

/** Decides whether a reply enters the transcript. One that was cut off never does, so none of its calls run. */
export function judge(step: Step, reply: Reply): Judgement {
  const { turn, definition } = step;
  step.conversation.unblock();
  const text = textOf(reply.content);
  const hasCalls = reply.content.some(isCall);
  if (reply.resumeToken !== undefined && !hasCalls) return { type: 'commit' };

  switch (reply.stopReason) {
    case 'end_turn':
    case 'stop_sequence':
    case 'tool_use':
    case 'pause_turn':
    case 'compaction':
      return { type: 'commit' };
    case 'max_tokens': {
      if (text) turn.setText(text);
      const limit = turn.maxTokens ?? definition.request.max_tokens;
      const failure = failed('max_tokens', `Claude's reply was cut off at ${limit} tokens. Raise params.max_tokens.`);
      // The caller may have a use for a cut-off answer, and gets it in the error. A cut-off call or thought is asked for again.
      if (text !== '' && !hasCalls && !definition.typedOutput) return keepText(step, reply, failure);
      turn.raiseMaxTokens(limit * 2);
      return discard(step, `The reply was cut off at ${limit} tokens.`) ?? failure;
    }
    case 'schema_enforcement_failed':
      return (
        discard(step, 'The reply did not match its schema.') ??
        failed('invalid_output', "Claude's replies kept missing their schema.")
      );
    case 'server_timeout':
      return (
        discard(step, 'The server timed out.') ?? failed('unexpected_stop', 'The server kept timing out on this reply.')
      );
    case 'model_context_window_exceeded':
      if (text) turn.setText(text);
      logRetry(step, "The reply filled the model's context window.");
      return { type: 'too_long', message: "The reply filled the model's context window." };
    case 'refusal':
      if (step.conversation.transcript.hasUnansweredResults && hasFix('repair-in-activity'))
        step.conversation.transcript.countRejection();
      return failed('refusal', `Claude declined to answer${reply.refusal ? ` (${reply.refusal})` : ''}.`);
    default:
      if (text) turn.setText(text);
      return keepText(
        step,
        reply,
        failed('unexpected_stop', `Claude stopped for an unknown reason: ${reply.stopReason}.`),
      );
  }
}

function keepText({ conversation, turn, number }: Step, reply: Reply, failure: Judgement): Judgement {
  conversation.turnLog.keepShown(turn.id, number, replyText(reply.content));
  return failure;
}

function discard(step: Step, reason: string): Judgement | undefined {
  if (step.turn.countSetback('discards') > MAX_DISCARDS) return undefined;
  logRetry(step, reason);
  return { type: 'ask_again' };
}

function logRetry({ conversation, turn, number }: Step, reason: string): void {
  conversation.journal.log(turn.id, { type: 'retry', step: number, reason });
}

/** For a committed reply with no calls: how the turn ends, or nothing if Claude should go on. */
export function conclude({ conversation, turn }: Step, reply: Reply): TurnEnd | undefined {
  const { stopReason, output } = reply;
  if (stopReason === 'tool_use')
    return { code: 'unexpected_stop', message: 'Claude stopped to use a tool, but called none.' };
  if (stopReason !== 'end_turn' && stopReason !== 'stop_sequence') {
    if (turn.setbacks.pauses <= MAX_PAUSES) return undefined;
    return {
      code: 'unexpected_stop',
      message: `Claude paused ${turn.setbacks.pauses} times in a row (${stopReason}).`,
    };
  }
  // `commitReply` has set the text, unless 0.1.0 recorded an empty last reply or the answer is only a part of this one.
  if (reply.text !== '') turn.setText(reply.text ?? textOf(reply.content), turn.citations);
  if (!output || 'value' in output) return { stopReason, output: output?.value };

  if (turn.countSetback('invalidOutputs') > MAX_REASKS) {
    return { code: 'invalid_output', message: `Claude's answer does not match the output schema: ${output.error}` };
  }
  const content = `${WRONG_OUTPUT_START} ${output.error}\nAnswer again, with only the corrected JSON.`;
  conversation.transcript.append({ message: { role: 'user', content }, fresh: true });
  return undefined;
}
