import type { BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { Context, log } from '@temporalio/activity';
import { parse } from '../../agent/schema';
import type { AskRequest, NoReply, Reply } from '../../protocol/internal/activities';
import type { LiveReply, Tail } from '../../protocol/internal/reads';
import { formatBytes, jsonBytes, MAX_MESSAGE_BYTES, tooLarge } from '../../protocol/limits';
import { isCall, replyText, textOf, type Block, type Message } from '../../protocol/messages';
import type { Parcel } from '../../protocol/pages';
import { failed } from '../../protocol/results';
import { withHeartbeats, type AttemptControl } from '../runtime/heartbeat';
import { countStep, countUsage } from '../runtime/metrics';
import { describeError } from '../runtime/retry';
import { savedRetryState } from '../runtime/retry-state';
import { strictJson } from '../runtime/strict-json';
import { extend, type CachedTranscript } from '../runtime/transcript-cache';
import type { WorkerState } from '../runtime/worker-state';
import { toParcel, readValue } from '../runtime/workflow-access';
import type { ClaudeStream } from './client';
import { readReply } from './read-reply';
import { requestClaude } from './request';

/**
 * Each heartbeat carries this much of the latest text. That is many seconds' worth, so a polling reader misses none.
 */
const TAIL_CHARS = 8000;
/** Caps the attempts that Temporal never recorded. Each may have been billed, and no budget has counted it. */
const MAX_LOST_REPLIES = 25;
const LOST_REPLIES = `${MAX_LOST_REPLIES} attempts at this request were lost before Temporal recorded them. See the worker's log.`;

export function askClaude(worker: WorkerState, request: AskRequest): Promise<Parcel<Reply | NoReply>> {
  const { turnId, step, seq } = request;
  const { attempt } = Context.current().info;
  const retries = savedRetryState();
  let stream: ClaudeStream | undefined;
  const report = (): LiveReply => {
    const { text, thinking } = replyText((stream?.currentMessage?.content ?? []) as Block[]);
    return { turnId, step, seq, attempt, ...retries, text: tailOf(text), thinking: tailOf(thinking) };
  };

  const work = async ({ signal }: AttemptControl): Promise<Parcel<Reply | NoReply>> => {
    if (attempt - 1 - (retries.unanswered ?? 0) >= MAX_LOST_REPLIES) return { value: failed('internal', LOST_REPLIES) };
    let transcript: CachedTranscript;
    let answer: Omit<Reply, 'mark'> | NoReply;
    try {
      transcript = await worker.cache.load(request);
      const { definition, messages } = transcript;
      answer = await requestClaude(worker, await paramsOf(transcript, request), {
        limits: definition.limits,
        signal,
        retries,
        onStream: (current) => (stream = current),
        read: (message) => readReply(message, messages),
      });
    } catch (error) {
      retries.unanswered = (retries.unanswered ?? 0) + 1;
      throw error;
    }
    return answer.type === 'reply' ? finishReply(worker, request, transcript, answer) : { value: answer };
  };
  return withHeartbeats(worker, work, report);
}

async function finishReply(
  worker: WorkerState,
  { agent, step, mark: oldMark }: AskRequest,
  transcript: CachedTranscript,
  reply: Omit<Reply, 'mark'>,
): Promise<Parcel<Reply | NoReply>> {
  const { content, stopReason, usage } = reply;
  countStep(agent, stopReason);
  countUsage(agent, usage);
  log.info('Claude replied', { agent, step, stopReason, usage });
  const bytes = jsonBytes(content);
  if (bytes > MAX_MESSAGE_BYTES)
    return { value: failed('too_large', tooLarge("Claude's reply", bytes, MAX_MESSAGE_BYTES)) };

  const isFinal = (stopReason === 'end_turn' || stopReason === 'stop_sequence') && !content.some(isCall);
  const output =
    transcript.definition.typedOutput && isFinal ? await readOutput(worker, agent, textOf(content)) : undefined;
  try {
    strictJson(output ?? null);
  } catch (error) {
    return {
      value: failed('invalid_output', `The output schema makes a value that JSON cannot hold: ${describeError(error)}`),
    };
  }
  const added: Message[] = content.length > 0 ? [{ role: 'assistant', content }] : [];
  const mark = worker.cache.save(extend(transcript, added), oldMark);
  const noRoom = failed('too_large', `The workflow's history has no room for a reply of ${formatBytes(bytes)}.`);
  return toParcel<Reply | NoReply>({ ...reply, mark, output }, noRoom);
}

async function paramsOf(
  { definition, messages }: CachedTranscript,
  { maxTokens, container, resumeKey }: AskRequest,
): Promise<BetaMessageStreamParams> {
  const params = { ...definition.request, messages };
  if (maxTokens !== undefined) params.max_tokens = maxTokens;
  if (container !== undefined) {
    params.container =
      typeof params.container === 'object' && params.container ? { ...params.container, id: container } : container;
  }
  if (resumeKey !== undefined)
    params.resumption = { type: 'enabled', token: await readValue<string>({ name: 'held', key: resumeKey }) };
  return params;
}

async function readOutput(worker: WorkerState, agent: string, text: string): Promise<Reply['output']> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    return { error: `it is not JSON (${describeError(error)})` };
  }
  const schema = worker.agents.get(agent)?.output;
  const parsed = schema ? await parse(schema, value) : { value };
  return 'error' in parsed ? { error: describeError(parsed.error) } : parsed;
}

function tailOf(whole: string): Tail | undefined {
  // If the text ends in half a surrogate pair, hold that half back until the rest arrives.
  const text = whole.replace(/[\ud800-\udbff]$/, '');
  if (text === '') return undefined;
  const start = Math.max(text.length - TAIL_CHARS, 0);
  const offset = /[\udc00-\udfff]/.test(text.charAt(start)) ? start + 1 : start;
  return { offset, text: text.slice(offset).toWellFormed() };
}
