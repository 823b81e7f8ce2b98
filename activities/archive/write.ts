// Writes a conversation's archive. The text comes by query, so that Temporal records none of it again.
import { Context } from '@temporalio/activity';
import type { WorkflowExecutionDescription } from '@temporalio/client';
import { isHeadOf, type StoreShelf } from '../../archive/in-store';
import { originOf } from '../../archive/in-temporal';
import { readWritten, writeLines, type Shelf } from '../../archive/shelf';
import { AgentError } from '../../protocol/agent-error';
import type { Head, Standing } from '../../protocol/archive/head';
import type { ArchivedEntry, Part, Written } from '../../protocol/archive/parts';
import type { Activities, Origin, StoreOpened } from '../../protocol/internal/activities';
import { parseLines } from '../../protocol/pages';
import { MEMO_KEY, type Memo } from '../../protocol/public';
import { withHeartbeats, type Beating } from '../runtime/heartbeat';
import { backoffMs, describeError, retryAfter } from '../runtime/retry';
import type { WorkerState } from '../runtime/worker-state';
import { conversationId, describeQuickly, readView } from '../runtime/workflow-access';
import { shelfInStore, shelfInTemporal } from './shelves';

type RequestOf<Name extends keyof Activities> = Parameters<Activities[Name]>[0];
type Writer = Beating & Pick<WorkerState, 'store'>;
type Attempt = { conversation: Origin; description: WorkflowExecutionDescription; signal: AbortSignal };

const SLOWEST_RETRY_MS = 10_000;
/** A worker whose folder has gone, as with a lost mount, must not begin another store in its place. */
const storeIds = new WeakMap<Writer, string>();
const MOVED_ON = 'The workflow no longer waits for this attempt.';

export function openStore(
  worker: Writer,
  { parts, ...guards }: RequestOf<'claudeAgent.openStore'>,
): Promise<StoreOpened> {
  return attempt(worker, async ({ conversation, description, signal }) => {
    const shelf = shelfInStore(worker, conversation, signal, storeIds.get(worker));
    const [head, store] = await Promise.all([shelf.readHead(), shelf.openStore()]);
    storeIds.set(worker, store);
    if (head && !isHeadOf(head, description)) return { isTaken: true };
    const own = identityOf(conversation, description);
    if (guards.claims.isSubAgent && own.parentId) await shelf.listUnderParent(own.parentId);
    if (own.memo.owner !== undefined) await shelf.listUnderOwner(own.memo.owner, description.startTime);
    // From here on, whatever the conversation writes has an owner, and can be found and erased.
    if (head?.origin !== own.origin)
      await shelf.writeHead({ ...own, ...guards, store, parts: [], entries: [], cursor: 0 }, head?.version);
    await copyParts(parts, shelfInTemporal(conversation), shelf);
    return { store };
  });
}

export function writePart(worker: Writer, { store }: RequestOf<'claudeAgent.writePart'>): Promise<Written> {
  return attempt(worker, async (own) => {
    const shelf = store === undefined ? shelfInTemporal(own.conversation) : await checkedShelf(worker, own, store);
    return writeLines(shelf, (await readView({ name: 'part' })).lines);
  });
}

export function writeHead(worker: Writer, { store }: RequestOf<'claudeAgent.writeHead'>): Promise<void> {
  return attempt(worker, async (own) => {
    const shelf = await checkedShelf(worker, own, store);
    // The version is read before the workflow is, so an attempt that stalls cannot put an older head over a newer one.
    const version = await shelf.headVersion();
    await shelf.writeHead(await makeHead(shelf, own), version);
  });
}

/** It asks the latest run, since an earlier one would give an older head. */
async function makeHead(shelf: Shelf, { conversation, description }: Attempt): Promise<Head> {
  const { conversationId: id } = conversation;
  const [first, ...entries] = parseLines<unknown>(await readView({ name: 'head' }, id));
  if (!first) throw new Error(MOVED_ON);
  const standing = { ...(first as Standing), entries: entries as ArchivedEntry[] };
  const transcript = standing.finalState && (await readView({ name: 'transcript', from: 0, withHead: true }, id));
  const finalTranscript = transcript && (await writeLines(shelf, transcript.lines));
  return { ...identityOf(conversation, description), ...standing, finalTranscript };
}

function identityOf(
  conversation: Origin,
  { runId, taskQueue, parentExecution, memo }: Attempt['description'],
): Omit<Head, keyof Standing> {
  return {
    ...conversation,
    runId,
    taskQueue,
    parentId: parentExecution?.workflowId || undefined,
    memo: memo?.[MEMO_KEY] as Memo,
  };
}

async function checkedShelf(worker: Writer, { conversation, signal }: Attempt, store: string): Promise<StoreShelf> {
  const shelf = shelfInStore(worker, conversation, signal, store);
  await shelf.checkStore();
  storeIds.set(worker, store);
  return shelf;
}

/**
 * The store may have a part already, from an earlier attempt or from before a reset. One that neither place has must not
 * hold the conversation up for ever. Its readers are told that it is missing.
 */
async function copyParts(parts: Part[], from: Shelf, to: Shelf): Promise<void> {
  const readIfThere = (shelf: Shelf, part: Part): Promise<string[] | void> =>
    readWritten(shelf, part).catch((error: unknown) => {
      if (!(error instanceof AgentError)) throw error;
    });
  for (const part of parts) {
    const copied = await readIfThere(to, part);
    const lines = copied ?? (await readIfThere(from, part));
    if (lines && !copied) await writeLines(to, lines);
    if (lines && part.height > 0) await copyParts(parseLines<Part>({ lines }), from, to);
  }
}

/** Whatever fails, the workflow still has every word, so the activity is tried again for as long as it takes. */
function attempt<T>(worker: Writer, work: (attempt: Attempt) => Promise<T>): Promise<T> {
  return withHeartbeats(worker, async ({ signal }) => {
    const { attempt: number, workflowExecution } = Context.current().info;
    try {
      const id = conversationId();
      const description = await describeQuickly(id);
      if (description.runId !== workflowExecution?.runId) throw new Error(MOVED_ON);
      return await work({ conversation: { conversationId: id, origin: originOf(description) }, description, signal });
    } catch (error) {
      throw retryAfter(worker, 'Archive', describeError(error), backoffMs(number, 200, SLOWEST_RETRY_MS));
    }
  });
}
