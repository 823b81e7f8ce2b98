// What each stop reason means for the turn.
import type { NoReply, Reply } from '../../protocol/internal/activities';
import { isCall, replyText, textOf } from '../../protocol/messages';
import type { FailureCode } from '../../protocol/public';
import { failed } from '../../protocol/results';
import type { Step } from '../state/conversation';
import { excerptOf } from '../state/details';
import { unblock } from './blocked';
import { charge } from './budgets';
import type { Ending } from './turns';

const MAX_DISCARDS = 2;
const MAX_PAUSES = 10;
const MAX_REASKS = 2;

type Verdict = { type: 'commit' } | { type: 'ask_again' } | { type: 'refused'; refusal: NoReply };

/** Decides whether a reply enters the transcript. One that was cut off never does, so none of its calls run. */
export function accept(step: Step, reply: Reply): Verdict {
  const { turn, definition } = step;
  charge(step, reply.usage);
  unblock(step);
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
      turn.text = text || turn.text;
      const limit = turn.maxTokens ?? definition.request.max_tokens;
      const failure = fail('max_tokens', `Claude's reply was cut off at ${limit} tokens. Raise params.max_tokens.`);
      // A long answer is the caller's to judge. A cut-off call or thought is of no use to anyone.
      if (text !== '' && !hasCalls && !definition.typedOutput) return failure;
      turn.maxTokens = limit * 2;
      return discard(step, `The reply was cut off at ${limit} tokens.`) ?? failure;
    }
    case 'schema_enforcement_failed':
      return (
        discard(step, 'The reply did not match its schema.') ??
        fail('invalid_output', "Claude's replies kept missing their schema.")
      );
    case 'server_timeout':
      return (
        discard(step, 'The server timed out.') ?? fail('unexpected_stop', 'The server kept timing out on this reply.')
      );
    case 'model_context_window_exceeded':
      turn.text = text || turn.text;
      logRetry(step, "The reply filled the model's context window.");
      return {
        type: 'refused',
        refusal: { type: 'too_long', message: "The reply filled the model's context window." },
      };
    case 'refusal':
      return fail('refusal', `Claude declined to answer${reply.refusal ? ` (${reply.refusal})` : ''}.`);
    default:
      turn.text = text || turn.text;
      return fail('unexpected_stop', `Claude stopped for an unknown reason: ${reply.stopReason}.`);
  }
}

function fail(code: FailureCode, message: string): Verdict {
  return { type: 'refused', refusal: failed(code, message) };
}

function discard(step: Step, reason: string): Verdict | undefined {
  if (++step.turn.setbacks.discards > MAX_DISCARDS) return undefined;
  logRetry(step, reason);
  return { type: 'ask_again' };
}

function logRetry({ conversation, turn, number }: Step, reason: string): void {
  conversation.journal.log(turn.id, { type: 'retry', step: number, reason });
}

export function commit({ conversation, turn, number }: Step, reply: Reply): void {
  const { transcript, journal } = conversation;
  transcript.appendReply(reply.content, reply.mark, reply.contextTokens);
  conversation.answered = true;
  if (reply.container) conversation.container = { ...reply.container, turnId: turn.id };

  const written = replyText(reply.content);
  journal.log(turn.id, { type: 'reply', step: number, ...written });
  turn.steps = number;
  turn.text = written.text || turn.text;
  if (conversation.exchange) conversation.exchange.claude = excerptOf(turn.text);
  turn.maxTokens = undefined;
  turn.resume =
    reply.resumeToken === undefined ? undefined : { token: reply.resumeToken, revision: transcript.revision };
  turn.setbacks = {
    ...turn.setbacks,
    discards: 0,
    overflows: 0,
    pauses: isPause(reply) ? turn.setbacks.pauses + 1 : 0,
  };
}

function isPause({ stopReason, content }: Reply): boolean {
  return stopReason !== 'end_turn' && stopReason !== 'stop_sequence' && !content.some(isCall);
}

/** For a committed reply with no calls: the turn's ending, or nothing if Claude should go on. */
export function conclude({ conversation, turn }: Step, reply: Reply): Ending | undefined {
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
  turn.text = textOf(reply.content);
  if (!output || 'value' in output) return { stopReason, output: output?.value };

  if (++turn.setbacks.invalidOutputs > MAX_REASKS) {
    return { code: 'invalid_output', message: `Claude's answer does not match the output schema: ${output.error}` };
  }
  const content = `That answer does not match the required schema: ${output.error}\nAnswer again, with only the corrected JSON.`;
  conversation.transcript.append({ message: { role: 'user', content }, fresh: true });
  return undefined;
}
