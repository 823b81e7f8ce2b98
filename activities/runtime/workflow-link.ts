// How an activity reads from its workflow, and sends it what one payload cannot hold. Reads go one
// at a time, because Temporal refuses a second query while a workflow task is open.
import { randomBytes } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { WorkflowNotFoundError, type WorkflowHandle } from '@temporalio/client';
import type { Activities, TranscriptRange } from '../../protocol/internal/activities';
import { INTERNAL_QUERIES, type ReadRequest, type View } from '../../protocol/internal/reads';
import type { Message } from '../../protocol/messages';
import {
  ACTIVITY_KEY_PREFIX,
  pack,
  parseLines,
  readLines,
  type Lines,
  type Parcel,
  type ViewPage,
} from '../../protocol/pages';
import { queryWithPosition, type HistoryPosition } from '../../protocol/sdk/late-query';
import { heartbeating, whileWanted } from './heartbeat';
import type { Host } from './worker-state';

const LONGEST_QUERY_MS = 40_000;

export function randomMark(): string {
  return randomBytes(10).toString('hex');
}

export function conversationId(): string {
  return ownWorkflow().workflowId;
}

function ownWorkflow(): WorkflowHandle {
  const { client, info } = Context.current();
  const { workflowId = '', runId } = info.workflowExecution ?? {};
  return client.workflow.getHandle(workflowId, runId);
}

/** A query that went to a worker which then died is never answered. A cold replay needs longer than most. */
async function query<T>(workflow: WorkflowHandle, name: string, argument: unknown, patienceMs = 5000): Promise<T> {
  const deadline = Date.now() + patienceMs;
  try {
    return await Context.current().client.withDeadline(deadline, () =>
      queryWithPosition(
        () => whileWanted(() => workflow.describe()),
        (seen) => whileWanted(() => workflow.query<T, [unknown, HistoryPosition]>(name, argument, seen)),
      ),
    );
  } catch (error) {
    if (Date.now() < deadline - patienceMs / 2 || patienceMs >= LONGEST_QUERY_MS) throw error;
    return query(workflow, name, argument, patienceMs * 2);
  }
}

async function readPage(workflow: WorkflowHandle, request: ReadRequest): Promise<ViewPage> {
  const page = await query<ViewPage | null>(workflow, INTERNAL_QUERIES.read, request);
  if (!page) throw new Error('The conversation is moving to a new run.');
  return page;
}

function read(view: View): Promise<Lines> {
  const workflow = ownWorkflow();
  return readLines((offset) => readPage(workflow, { view, offset }));
}

export async function readValue<T>(view: View): Promise<T> {
  const [value] = parseLines<T>(await read(view));
  if (value === undefined) throw new Error('The workflow no longer waits for this attempt.');
  return value;
}

export async function readMessages(from: number, { revision, to }: TranscriptRange): Promise<Message[]> {
  const view = await read({ name: 'transcript', from });
  // Only an attempt that has lost its place can find another transcript, and it must not use it.
  if (view.version !== revision || view.lines.length < to - from) throw new Error('The transcript has moved on.');
  return parseLines<Message>({ ...view, lines: view.lines.slice(0, to - from) });
}

/**
 * Returns `value`, or signals it in pages and returns their key. If the workflow has no room,
 * `refusal` is returned in its place. `call` names the tool call whose result it is.
 */
export async function deliver<T>(value: T, refusal: T, call?: string): Promise<Parcel<T>> {
  const { parcel, pages } = pack(value, ACTIVITY_KEY_PREFIX + randomMark());
  const [first] = pages;
  if (!first) return parcel;
  const workflow = ownWorkflow();
  await whileWanted(() => workflow.signal('page', { ...first, text: '', call }));
  if (!(await query<boolean>(workflow, INTERNAL_QUERIES.admitted, first.key))) return { value: refusal };
  for (const page of pages) await whileWanted(() => workflow.signal('page', page));
  return parcel;
}

export function copyPage(
  host: Host,
  { workflowId, runId, ...request }: Parameters<Activities['claudeAgent.copy']>[0],
): Promise<ViewPage> {
  return heartbeating(host, async () => {
    try {
      return await readPage(Context.current().client.workflow.getHandle(workflowId, runId), request);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return { text: '', size: 0, version: -1 };
      throw error;
    }
  });
}
