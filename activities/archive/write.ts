// Writes a conversation's archive. The text comes by query, so that Temporal records none of it again.
import { Context } from '@temporalio/activity';
import type { StoreShelf } from '../../archive/in-store';
import { originOf } from '../../archive/in-temporal';
import { readWritten, writeLines, type Shelf } from '../../archive/shelf';
import { AgentError } from '../../protocol/agent-error';
import type { Head, Standing } from '../../protocol/archive/head';
import type { ArchivedEntry, Part, Written } from '../../protocol/archive/parts';
import type { Activities, Origin, StoreOpened } from '../../protocol/internal/activities';
import { parseLines } from '../../protocol/pages';
import { MEMO_KEY, type Memo } from '../../protocol/public';
import { withHeartbeats } from '../runtime/heartbeat';
import { backoffMs, describeError, retryAfter } from '../runtime/retry';
import type { WorkerState } from '../runtime/worker-state';
import { conversationId, describeQuickly, readView } from '../runtime/workflow-access';
import { shelfInStore, shelfInTemporal } from './shelves';

type RequestOf<Name extends keyof Activities> = Parameters<Activities[Name]>[0];
type Attempt = { conversation: Origin; memo: Memo; runId: string; startedAt: Date; signal: AbortSignal };

const SLOWEST_RETRY_MS = 10_000;
const MOVED_ON = 'The workflow no longer waits for this attempt.';

export function openStore(
  worker: WorkerState,
  { parentId, parts }: RequestOf<'claudeAgent.openStore'>,
): Promise<StoreOpened> {
  return attempt(worker, async ({ conversation, memo, startedAt, signal }) => {
    const shelf = shelfInStore(worker, conversation, signal);
    const [head, store] = await Promise.all([shelf.readHead(), shelf.openStore()]);
    if (head && head.origin !== conversation.origin) return { isTaken: true };
    if (parentId !== undefined) await shelf.listUnderParent(parentId);
    if (memo.owner !== undefined) await shelf.listUnderOwner(memo.owner, startedAt);
    await copyParts(parts, shelfInTemporal(conversation), shelf);
    return { store };
  });
}

export function writePart(worker: WorkerState, { store }: RequestOf<'claudeAgent.writePart'>): Promise<Written> {
  return attempt(worker, async (own) => {
    const shelf = store === undefined ? shelfInTemporal(own.conversation) : await checkedShelf(worker, own, store);
    return writeLines(shelf, (await readView({ name: 'part' })).lines);
  });
}

export function writeHead(worker: WorkerState, { store }: RequestOf<'claudeAgent.writeHead'>): Promise<void> {
  return attempt(worker, async (own) => {
    const shelf = await checkedShelf(worker, own, store);
    if (!(await shelf.replaceHead(() => makeHead(shelf, own))))
      throw new Error('Another attempt wrote the head first.');
  });
}

/** It asks the latest run, since an earlier one would give an older head. */
async function makeHead(shelf: Shelf, { conversation, memo, runId }: Attempt): Promise<Head> {
  const { conversationId: id } = conversation;
  const [first, ...entries] = parseLines<unknown>(await readView({ name: 'head' }, id));
  if (!first) throw new Error(MOVED_ON);
  const standing = { ...(first as Standing), entries: entries as ArchivedEntry[] };
  const transcript = standing.finalState && (await readView({ name: 'transcript', from: 0, withHead: true }, id));
  const finalTranscript = transcript && (await writeLines(shelf, transcript.lines));
  return { ...conversation, runId, taskQueue: Context.current().info.taskQueue, memo, ...standing, finalTranscript };
}

async function checkedShelf(
  worker: WorkerState,
  { conversation, signal }: Attempt,
  store: string,
): Promise<StoreShelf> {
  const shelf = shelfInStore(worker, conversation, signal, store);
  await shelf.checkStore();
  return shelf;
}

/** The store may have a part already, from an earlier attempt or from before a reset. Temporal may then lack it. */
async function copyParts(parts: Part[], from: Shelf, to: Shelf): Promise<void> {
  for (const part of parts) {
    let lines = await readWritten(to, part).catch((error: unknown) => {
      if (!(error instanceof AgentError)) throw error;
    });
    if (!lines) await writeLines(to, (lines = await readWritten(from, part)));
    if (part.height > 0) await copyParts(parseLines<Part>({ lines, version: 0 }), from, to);
  }
}

/** Whatever fails, the workflow still has every word, so the activity is tried again for as long as it takes. */
function attempt<T>(worker: WorkerState, work: (attempt: Attempt) => Promise<T>): Promise<T> {
  return withHeartbeats(worker, async ({ signal }) => {
    const { attempt: number, workflowExecution } = Context.current().info;
    try {
      const id = conversationId();
      const description = await describeQuickly(id);
      const { runId, memo, startTime: startedAt } = description;
      if (runId !== workflowExecution?.runId) throw new Error(MOVED_ON);
      const conversation = { conversationId: id, origin: originOf(description) };
      return await work({ conversation, memo: memo?.[MEMO_KEY] as Memo, runId, startedAt, signal });
    } catch (error) {
      throw retryAfter(worker, 'Archive', describeError(error), backoffMs(number, 200, SLOWEST_RETRY_MS));
    }
  });
}
