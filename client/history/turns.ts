// Reads past turns.
import type { Head } from '../../protocol/archive/head';
import { Turns } from '../../protocol/fold';
import type { Claim } from '../../protocol/internal/claim';
import type { TurnRecord } from '../../protocol/turns';
import { isOpen, isUnattended, memoOf, type ConversationWorkflow, type Description } from '../conversation-workflow';
import { Deadline } from '../waiting';
import { LogReader, type LogPage, type PageRequest } from './log-reader';
import { shelfInStore } from './store-access';

export interface TurnsOptions {
  /** Gives only the latest this many. Default: all. */
  limit?: number;
  /** The id of a turn. Gives only earlier ones. */
  before?: string;
  /** Waits for a worker. Default: if none answers, it gives the finished turns that the store has. */
  fresh?: boolean;
}

/** How long a worker has to answer, if the store lacks nothing or no worker seems to run, and otherwise. */
const SHORT_PATIENCE_MS = 1000;
const LONG_PATIENCE_MS = 10_000;

export async function readTurns(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  claim: Claim | undefined,
  { limit = Infinity, before, fresh }: TurnsOptions,
  known?: Description,
): Promise<TurnRecord[]> {
  const description = known ?? (await workflow.describe(deadline));
  const first = { claim, limit, before };
  const head = fresh ? undefined : await headIfUnserved(workflow, deadline, description);
  const log = new LogReader(workflow, deadline, head);
  const pages: TurnRecord[][] = [];
  for (let request: PageRequest | undefined = first, count = 0; request;) {
    const page: LogPage | undefined = await log.page(request, isOpen(description) && count > 0 ? undefined : description);
    const turns = page ? turnsIn(page) : [];
    pages.push(turns);
    count += turns.length;
    const earliest = turns[0]?.number ?? turns[0]?.id;
    request = page?.hasMore && earliest !== undefined && count < limit ? { claim, limit: limit - count, before: earliest } : undefined;
  }
  return pages.reverse().flat();
}

function turnsIn({ entries, running }: LogPage): TurnRecord[] {
  const turns = new Turns();
  for (const entry of entries) turns.add(entry);
  const { turn = 0, ...spent } = running ?? {};
  Object.assign(turns.get(turn) ?? {}, spent);
  return turns.all;
}

/** The store's head, if there is one and no worker answers in time. */
async function headIfUnserved(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  description: Description,
): Promise<Head | undefined> {
  const { store, status } = memoOf(description) ?? {};
  if (store === undefined || !workflow.store || (await workflow.finalHead(deadline, description))) return undefined;
  const isAtRest = status === 'idle' && !description.raw.pendingWorkflowTask;
  const timeout = isAtRest || isUnattended(description) ? SHORT_PATIENCE_MS : LONG_PATIENCE_MS;
  const patience = new Deadline('a worker', { signal: deadline.signal, timeout });
  try {
    await workflow.read(patience, { name: 'turn', id: '' }, description);
    return undefined;
  } catch (error) {
    if (!patience.hasExpired) throw error;
    const shelf = shelfInStore(workflow, deadline, store);
    // It has no head until its first turn has ended.
    return (await shelf.readHead()) ?? (isAtRest ? shelf.explainMissing(shelf.keys.head) : undefined);
  } finally {
    patience.end();
  }
}
