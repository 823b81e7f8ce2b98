// Reads past turns, and the requests that they made.
import type { BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { AgentError } from '../protocol/agent-error';
import { Turns } from '../protocol/fold';
import type { Claim } from '../protocol/internal/claim';
import type { LogLine, RequestHead, ViewProblem } from '../protocol/internal/reads';
import type { Entry } from '../protocol/log';
import type { Message } from '../protocol/messages';
import { paramsOf } from '../protocol/request-params';
import type { TurnRecord } from '../protocol/turns';
import type { ConversationWorkflow } from './conversation-workflow';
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
  let turns: TurnRecord[] = [];
  for (let hasMore = true; hasMore && turns.length < limit;) {
    const rest = { limit: limit === Infinity ? undefined : limit - turns.length, before: turns[0]?.id ?? before };
    const [first, ...entries] = (await workflow.read<unknown>(deadline, { name: 'log', claim, ...rest })) ?? [];
    if (!first) break;
    const head = unlessProblem(first as LogLine);
    const page = new Turns();
    for (const entry of entries) page.add(entry as Entry);
    const { turn = 0, ...spent } = head.running ?? {};
    Object.assign(page.get(turn) ?? {}, spent);
    turns = [...page.all, ...turns];
    ({ hasMore } = head);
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
