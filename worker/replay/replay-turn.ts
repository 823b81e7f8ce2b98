// Puts one recorded turn to an agent. It has no way to run a tool: results come only from the recording.
import type { BetaMessage, BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { ClaudeClient } from '../../activities/claude/client';
import type { Pricing } from '../../activities/claude/pricing';
import { readReply } from '../../activities/claude/read-reply';
import { describeError } from '../../activities/runtime/retry';
import { agentName } from '../../agent/hand-off';
import type { Agent } from '../../agent/types';
import type { Definition } from '../../protocol/internal/definition';
import {
  blocksOf,
  describeContent,
  isCall,
  portable,
  textOf,
  type Message,
  type ResultBlock,
} from '../../protocol/messages';
import type { RecordedTurn } from '../../protocol/recording';
import { paramsOf } from '../../protocol/request-params';
import { addUsage, costOf, type Prices } from '../../protocol/usage';
import { callsOf, takeMatches, withoutResult, type RecordedCall } from './matching';
import type { ReplayedTurn, ReplaySettings } from './report';

const MAX_PAUSES = 10;
const WHOLE = new Set<string | null>(['end_turn', 'stop_sequence', 'tool_use']);

/** An agent as one conversation has it. */
export interface Subject {
  agent: Agent;
  definition: Definition;
  client: ClaudeClient;
}

export interface Request {
  client: ClaudeClient;
  params: BetaMessageStreamParams;
  prices?: Prices;
}

export function pricingOf({ params, prices = {} }: Request): Pricing {
  return { model: params.model, lists: [prices] };
}

/** A request that got no reply. It ends its turn, and no other. */
export class NoReplyError extends Error {}

export interface TurnJob {
  turn: RecordedTurn;
  opening: Message;
  /** What the turn's first request holds. */
  prefix: () => Message[];
  subjectOf(this: void, agentName?: string): Promise<Subject>;
}

export async function replayTurn(
  { turn, opening, prefix, subjectOf }: TurnJob,
  ask: (request: Request) => Promise<BetaMessage>,
  { sameCall, sameAnswer }: ReplaySettings,
): Promise<ReplayedTurn> {
  const { id, steps, usage, cost } = turn;
  const recordedCalls = callsOf(steps);
  const hasAnswer = steps.at(-1)?.calls.length === 0;
  const report: ReplayedTurn = {
    id,
    message: describeContent(blocksOf(opening.content).slice(0, turn.hasNote && -1)),
    same: false,
    recorded: { calls: recordedCalls.map(withoutResult), text: textOf(steps.at(-1)?.reply.content), usage, cost },
    replayed: { calls: [], text: '' },
    usage: {},
  };
  const unused = new Set(recordedCalls);
  // A reply with no calls, such as a paused one, does not count when steps are compared.
  const stepsWithCalls = [...new Set(recordedCalls.map(({ step }) => step))];
  let subject = await subjectOf(turn.agent);
  let messages = prefix();
  let inStep = true;

  for (let number = 1, pauses = 0; ;) {
    const { definition, client } = subject;
    const { prices } = definition;
    const request = { client, params: paramsOf(definition, { messages }), prices };
    let message: BetaMessage;
    try {
      message = await ask(request);
    } catch (error) {
      if (error instanceof NoReplyError) return { ...report, error: describeError(error) };
      throw error;
    }
    const { content, stopReason, usage: spent } = readReply(message, messages, pricingOf(request));
    report.usage = addUsage(report.usage, spent);
    if (prices) report.cost = (report.cost ?? 0) + costOf(spent, prices);
    report.replayed.text = textOf(content);
    messages = [...messages, { role: 'assistant', content }];
    if (stopReason === 'pause_turn' && ++pauses <= MAX_PAUSES) continue;
    if (!WHOLE.has(stopReason)) return { ...report, error: `Claude stopped with ${stopReason}.` };

    const blocks = content.filter(isCall);
    if (blocks.length === 0) break;
    const step = stepsWithCalls[number - 1] ?? steps.length - stepsWithCalls.length - Number(hasAnswer) + number;
    const calls = blocks.map(({ name, input }) => ({ step, tool: name, input }));
    report.replayed.calls.push(...calls);
    const matches = await takeMatches(unused, calls, sameCall);
    if (matches.includes(undefined)) return report;
    const matched = matches as RecordedCall[];
    inStep &&= matched.every((call) => call.step === step);
    // The recorded turn was stopped, failed or still ran here, so there is nothing further to compare.
    if (matched.some(({ result }) => !result) || (!hasAnswer && unused.size === 0)) break;

    const results = matched.map(({ result }, index) => ({ ...result, tool_use_id: blocks[index]?.id }) as ResultBlock);
    messages.push({ role: 'user', content: results }, ...(steps[step - 1]?.steering ?? []));
    const next = matched.map((call) => handedTo(subject.agent, call)).find(Boolean);
    if (next) [subject, messages] = [await subjectOf(next), portable(messages)];
    number++;
  }
  const hasSameCalls = inStep && unused.size === 0;
  const compares = hasSameCalls && hasAnswer && sameAnswer;
  const same: unknown = compares ? await sameAnswer(report.recorded.text, report.replayed.text) : hasSameCalls;
  // A judge's "no" would count as yes.
  if (typeof same !== 'boolean')
    throw new Error(`sameAnswer must return true or false, not a value of type ${typeof same}.`);
  return { ...report, same };
}

function handedTo({ tools }: Agent, { tool, result }: RecordedCall): string | undefined {
  const body = tools.find(({ name }) => name === tool)?.body;
  return body && 'handOff' in body && !result?.is_error ? agentName(body.handOff) : undefined;
}
