// Reads past turns, and the requests that they made.
import type { BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { AgentError } from '../protocol/agent-error';
import { fromOutline } from '../protocol/internal/outline';
import type { Claim } from '../protocol/internal/claim';
import type { RequestHead, TurnsHead, ViewProblem } from '../protocol/internal/turn-facts';
import type { Message } from '../protocol/messages';
import { parseLines } from '../protocol/pages';
import { paramsOf } from '../protocol/request-params';
import type { TurnRecord } from '../protocol/turns';
import type { ConversationWorkflow } from './conversation-workflow';
import { knownTexts } from './transcript';
import { toTurnRecord } from './turn-records';
import type { Deadline } from './waiting';

export interface TurnsOptions {
  /** Gives only the latest this many. Default: all. */
  limit?: number;
  /** The id of a turn. Gives only earlier ones. */
  before?: string;
}

/** `betas` is sent as a header. A request in a batch has no `stream`. */
export type RequestBody = BetaMessageStreamParams & { stream?: true };

export async function readTurns(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  claim: Claim | undefined,
  { limit = Infinity, before }: TurnsOptions,
): Promise<TurnRecord[]> {
  const run = await workflow.describe(deadline);
  const texts = limit === Infinity ? await knownTexts(workflow, deadline, run) : new Map<string, string>();
  const known = texts.size > 0 ? [...texts.keys()] : undefined;
  let turns: TurnRecord[] = [];
  for (let hasEarlier = true; hasEarlier && turns.length < limit;) {
    const rest = { limit: limit === Infinity ? undefined : limit - turns.length, before: turns[0]?.id ?? before };
    const read = await workflow.readUnparsed(deadline, { name: 'turns', claim, known, ...rest }, run);
    if (!read) break;
    const lines = fromOutline(read.lines, [...texts.values()]);
    const [given, ...messages] = parseLines<unknown>({ ...read, lines });
    const head = unlessProblem(given as TurnsHead);
    const decisions = new Map(head.decisions.map((decision) => [decision.id, decision]));
    let next = 0;
    const page = head.turns.map(({ facts, places }) => {
      const placed = places.map((place) => ({ ...place, message: messages[next++] as Message }));
      return toTurnRecord(facts, placed, decisions);
    });
    turns = [...page, ...turns];
    hasEarlier = head.hasEarlier;
  }
  return turns;
}

export async function readRequest(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  claim: Claim | undefined,
  { turnId, step }: { turnId: string; step: number },
): Promise<RequestBody> {
  if (!Number.isInteger(step) || step < 1)
    throw new AgentError({ code: 'invalid_input', message: 'Give the number of a step. The first is 1.' });
  const lines = await workflow.read<unknown>(deadline, { name: 'request', turnId, step, claim });
  if (!lines) throw workflow.closed();
  const [head, ...messages] = lines;
  const { definition, batched, ...variables } = unlessProblem(head as RequestHead);
  const params = paramsOf(definition, { ...variables, messages: messages as Message[] });
  // As JSON, so that it has no field that is only `undefined`.
  return JSON.parse(JSON.stringify({ ...params, stream: batched ? undefined : true })) as RequestBody;
}

function unlessProblem<Head extends object>(head: Head): Exclude<Head, { problem: ViewProblem }> {
  if ('problem' in head) throw new AgentError(head.problem as ViewProblem);
  return head as Exclude<Head, { problem: ViewProblem }>;
}
