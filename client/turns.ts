// Reads past turns, and the requests that they made.
import type { BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { AgentError } from '../protocol/agent-error';
import { Turns } from '../protocol/fold';
import type { Claim } from '../protocol/internal/claim';
import type { LogLine, RequestHead, View, ViewProblem } from '../protocol/internal/reads';
import type { Entry, LogHead } from '../protocol/log';
import type { Message } from '../protocol/messages';
import { parseLines } from '../protocol/pages';
import { paramsOf } from '../protocol/request-params';
import type { HistoryPosition } from '../protocol/sdk/late-query';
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

export interface LogPage extends LogHead {
  entries: Entry[];
  chars: number;
  at?: HistoryPosition;
}

/** Returns nothing for a workflow that ended before it had any state. */
export async function readLogPage(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  { limit, ...which }: Omit<Extract<View, { name: 'log' }>, 'name'>,
  known?: HistoryPosition,
): Promise<LogPage | undefined> {
  const view = { name: 'log', ...which, limit: limit === Infinity ? undefined : limit } as const;
  const read = await workflow.readUnparsed(deadline, view, known);
  if (!read?.lines.length) return undefined;
  const [head, ...entries] = parseLines<unknown>(read);
  const chars = read.lines.reduce((sum, line) => sum + line.length, 0);
  return { ...unlessProblem(head as LogLine), entries: entries as Entry[], chars, at: read.at };
}

export async function readTurns(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  claim: Claim | undefined,
  { limit = Infinity, before }: TurnsOptions,
): Promise<TurnRecord[]> {
  let turns: TurnRecord[] = [];
  for (let hasMore = true; hasMore && turns.length < limit;) {
    const head = await readLogPage(workflow, deadline, {
      claim,
      limit: limit - turns.length,
      before: turns[0]?.id ?? before,
    });
    if (!head) break;
    const page = new Turns();
    for (const entry of head.entries) page.add(entry);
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
