// Reads what a conversation's workflow no longer has.
import { originOf, TemporalShelf } from '../../archive/in-temporal';
import { readWritten, type Shelf } from '../../archive/shelf';
import type { Archive, ArchivedEntry } from '../../protocol/archive/parts';
import { turnLines, type Search } from '../../protocol/archive/search';
import type { TurnLine, View } from '../../protocol/internal/reads';
import { parseLines, type Lines } from '../../protocol/pages';
import type { ConversationWorkflow, Description, Read } from '../conversation-workflow';
import type { Deadline } from '../waiting';
import { shelfInStore } from './store-access';

/** Neighbouring pages share a part, and the lists above it. */
const KEPT_PARTS = 8;

export class ArchiveReader {
  private readonly kept = new Map<string, unknown[]>();

  private constructor(
    readonly archive: Archive,
    private readonly shelf: Shelf,
  ) {}

  /** Takes the lines of the `archive` view. */
  static async open(
    workflow: ConversationWorkflow,
    deadline: Deadline,
    view: Lines | undefined,
    known?: Description,
  ): Promise<ArchiveReader> {
    if (!view) throw workflow.closed();
    const [first, ...entries] = parseLines<unknown>(view);
    const archive = { ...(first as Archive), entries: entries as ArchivedEntry[] };
    if (archive.store !== undefined) return new ArchiveReader(archive, shelfInStore(workflow, deadline, archive.store));
    const description = known ?? (await workflow.describe(deadline));
    const conversation = {
      conversationId: workflow.id,
      origin: originOf(description),
      taskQueue: description.taskQueue,
    };
    return new ArchiveReader(
      archive,
      new TemporalShelf(workflow.client, conversation, (request) => workflow.call(deadline, request)),
    );
  }

  async run<Result>(search: Search<Result>): Promise<Result> {
    const { kept } = this;
    for (let step = search.next([]); ;) {
      if (step.done) return step.value;
      const { digest } = step.value;
      const values = kept.get(digest) ?? parseLines({ lines: await readWritten(this.shelf, step.value) });
      kept.delete(digest);
      kept.set(digest, values);
      if (kept.size > KEPT_PARTS) kept.delete(kept.keys().next().value as string);
      step = search.next(values);
    }
  }
}

/** The `turn` view, from the archive if need be. */
export async function readTurnView(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  view: Extract<View, { name: 'turn' }>,
  known?: Description,
): Promise<Read<TurnLine> | undefined> {
  const read = await workflow.readAt<TurnLine>(deadline, view, known);
  const last = read?.values.at(-1);
  if (!read || last?.type !== 'forgotten' || !last.archived) return read;
  const lines = await workflow.readUnparsed(deadline, { name: 'archive' }, known);
  const reader = await ArchiveReader.open(workflow, deadline, lines, known);
  const found = await reader.run(turnLines(reader.archive, view));
  // Only the workflow begins with a line for the turn, and so knows that the message was sent.
  return { ...read, values: found ?? (read.values.length > 1 ? read.values : []) };
}
