import type { BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { Context, log } from '@temporalio/activity';
import { parse } from '../agent/schema';
import type { AskRequest, Failed, LiveReply, Refusal, Reply, Tail } from '../workflows/protocol';
import { formatBytes, jsonBytes, MAX_MESSAGE_BYTES, tooLarge } from '../workflows/shared/limits';
import { isCall, replyText, textOf, type Block, type Message } from '../workflows/shared/messages';
import type { Parcel } from '../workflows/shared/pages';
import type { ClaudeStream } from './claude-client';
import { heartbeating } from './heartbeat';
import type { Host } from './host';
import { countStep, countUsage } from './metrics';
import { readReply } from './read-reply';
import { requestClaude, savedProgress } from './request-claude';
import { describeError } from './retry';
import { extend, type Prompt } from './transcript-cache';
import { deliver, readValue } from './workflow-link';

/** Many seconds of text, so that a reader who polls cannot miss any. */
const TAIL_CHARS = 8000;

export function askClaude(host: Host, request: AskRequest): Promise<Parcel<Reply | Refusal>> {
  const { agent, turnId, step, seq } = request;
  const { attempt } = Context.current().info;
  const progress = savedProgress();
  let stream: ClaudeStream | undefined;
  const report = (): LiveReply => {
    const { text, thinking } = replyText((stream?.currentMessage?.content ?? []) as Block[]);
    return { turnId, step, seq, attempt, ...progress, text: tailOf(text), thinking: tailOf(thinking) };
  };

  return heartbeating(
    host,
    async ({ signal }) => {
      const prompt = await host.cache.load(request);
      const { limits, typedOutput } = prompt.definition;
      const answer = await requestClaude(host, await paramsOf(prompt, request), {
        limits,
        signal,
        progress,
        onStream: (current) => (stream = current),
        read: (message) => readReply(message, prompt.messages),
      });
      if (answer.type !== 'reply') return { value: answer };

      const { content, stopReason, usage } = answer;
      countStep(agent, stopReason);
      countUsage(agent, usage);
      log.info('Claude replied', { agent, step, stopReason, usage });
      const bytes = jsonBytes(content);
      if (bytes > MAX_MESSAGE_BYTES) return { value: oversized(tooLarge("Claude's reply", bytes, MAX_MESSAGE_BYTES)) };

      const isFinal = (stopReason === 'end_turn' || stopReason === 'stop_sequence') && !content.some(isCall);
      const output = typedOutput && isFinal ? await readOutput(host, agent, textOf(content)) : undefined;
      const added: Message[] = content.length > 0 ? [{ role: 'assistant', content }] : [];
      const mark = host.cache.save(extend(prompt, added), request.mark);
      const noRoom = oversized(`The workflow's history has no room for a reply of ${formatBytes(bytes)}.`);
      return deliver<Reply | Refusal>({ ...answer, mark, output }, noRoom);
    },
    report,
  );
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

function oversized(message: string): Failed {
  return { type: 'failed', problem: { code: 'too_large', message } };
}
