import type { BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { Context, log } from '@temporalio/activity';
import { parse } from '../../agent/schema';
import type { AskRequest, NoReply, Reply } from '../../protocol/internal/activities';
import type { LiveReply, Tail } from '../../protocol/internal/reads';
import { formatBytes, jsonBytes, MAX_MESSAGE_BYTES, tooLarge } from '../../protocol/limits';
import { isCall, replyText, textOf, type Block, type Message } from '../../protocol/messages';
import type { Parcel } from '../../protocol/pages';
import { failed } from '../../protocol/results';
import { heartbeating, type Pulse } from '../runtime/heartbeat';
import { countStep, countUsage } from '../runtime/metrics';
import { describeError } from '../runtime/retry';
import { strictJson } from '../runtime/strict-json';
import { extend, type Prompt } from '../runtime/transcript-cache';
import type { Host } from '../runtime/worker-state';
import { deliver, readValue } from '../runtime/workflow-link';
import type { ClaudeStream } from './client';
import { readReply } from './read-reply';
import { requestClaude, savedProgress } from './request';

/** Many seconds of text, so that a reader who polls cannot miss any. */
const TAIL_CHARS = 8000;
/** Each may have been billed, and no budget has counted it. */
const MAX_LOST_REPLIES = 25;
const LOST_REPLIES = `${MAX_LOST_REPLIES} attempts at this request were lost before Temporal recorded them. See the worker's log.`;

export function askClaude(host: Host, request: AskRequest): Promise<Parcel<Reply | NoReply>> {
  const { turnId, step, seq } = request;
  const { attempt } = Context.current().info;
  const progress = savedProgress();
  let stream: ClaudeStream | undefined;
  const report = (): LiveReply => {
    const { text, thinking } = replyText((stream?.currentMessage?.content ?? []) as Block[]);
    return { turnId, step, seq, attempt, ...progress, text: tailOf(text), thinking: tailOf(thinking) };
  };

  const work = async ({ signal }: Pulse): Promise<Parcel<Reply | NoReply>> => {
    if (attempt - 1 - (progress.unanswered ?? 0) >= MAX_LOST_REPLIES)
      return { value: failed('internal', LOST_REPLIES) };
    let prompt: Prompt;
    let answer: Omit<Reply, 'mark'> | NoReply;
    try {
      prompt = await host.cache.load(request);
      const { definition, messages } = prompt;
      answer = await requestClaude(host, await paramsOf(prompt, request), {
        limits: definition.limits,
        signal,
        progress,
        onStream: (current) => (stream = current),
        read: (message) => readReply(message, messages),
      });
    } catch (error) {
      progress.unanswered = (progress.unanswered ?? 0) + 1;
      throw error;
    }
    return answer.type === 'reply' ? handOver(host, request, prompt, answer) : { value: answer };
  };
  return heartbeating(host, work, report);
}

async function handOver(
  host: Host,
  { agent, step, mark: oldMark }: AskRequest,
  prompt: Prompt,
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
  const output = prompt.definition.typedOutput && isFinal ? await readOutput(host, agent, textOf(content)) : undefined;
  try {
    strictJson(output ?? null);
  } catch (error) {
    return {
      value: failed('invalid_output', `The output schema makes a value that JSON cannot hold: ${describeError(error)}`),
    };
  }
  const added: Message[] = content.length > 0 ? [{ role: 'assistant', content }] : [];
  const mark = host.cache.save(extend(prompt, added), oldMark);
  const noRoom = failed('too_large', `The workflow's history has no room for a reply of ${formatBytes(bytes)}.`);
  return deliver<Reply | NoReply>({ ...reply, mark, output }, noRoom);
}

async function paramsOf(
  { definition, messages }: Prompt,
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

async function readOutput(host: Host, agent: string, text: string): Promise<Reply['output']> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    return { error: `it is not JSON (${describeError(error)})` };
  }
  const schema = host.agents.get(agent)?.output;
  const parsed = schema ? await parse(schema, value) : { value };
  return 'error' in parsed ? { error: describeError(parsed.error) } : parsed;
}

function tailOf(whole: string): Tail | undefined {
  // Half a surrogate pair waits for its other half.
  const text = whole.replace(/[\ud800-\udbff]$/, '');
  if (text === '') return undefined;
  const start = Math.max(text.length - TAIL_CHARS, 0);
  const offset = /[\udc00-\udfff]/.test(text.charAt(start)) ? start + 1 : start;
  return { offset, text: text.slice(offset).toWellFormed() };
}
