// Reads a whole transcript. Temporal replays a closed run for every query, so reading one page by page would be
// quadratic. But nearly all of its text is in its history. So we download that once, and ask only for the rest.
import { digestOf, fromOutline } from '../protocol/internal/outline';
import type { Message } from '../protocol/messages';
import { parseLines } from '../protocol/pages';
import type { Recording } from '../protocol/recording';
import { isOpen, type ConversationWorkflow, type Description } from './conversation-workflow';
import { textsIn } from './recorded-texts';
import { eventsOf } from './sdk/history-pages';
import { recordedValues } from './sdk/raw-history';
import type { Deadline } from './waiting';

/** A smaller history holds a transcript of two pages at most, and a download would save nothing. */
const LARGE_HISTORY_BYTES = 2_000_000;
/** Keeps the query under 512 KB, where Temporal begins to warn. */
const MAX_DIGESTS = 22_000;

export async function readRecording(workflow: ConversationWorkflow, deadline: Deadline): Promise<Recording> {
  const lines = await readTranscript(workflow, deadline, true);
  const head = lines[0] && !('role' in (lines[0] as object)) ? (lines.shift() as object) : {};
  return { id: workflow.id, ...head, messages: lines };
}

export async function readTranscript(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  withHead?: true,
): Promise<Message[]> {
  const run = await workflow.describe(deadline);
  const texts = await knownTexts(workflow, deadline, run);
  const known = texts.size > 0 ? [...texts.keys()] : undefined;
  const outline = await workflow.readUnparsed(deadline, { name: 'transcript', from: 0, known, withHead }, run);
  return outline ? parseLines<Message>({ ...outline, lines: fromOutline(outline.lines, [...texts.values()]) }) : [];
}

/** The texts in the run's history by their digests, or none if reading them would save nothing. */
export async function knownTexts(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  run: Description,
): Promise<Map<string, string>> {
  const isCostly = !isOpen(run) && (run.historySize ?? 0) > LARGE_HISTORY_BYTES;
  return byDigest(isCostly ? await textsIn(recordedValues(workflow, eventsOf(workflow, deadline, run))) : []);
}

/** The longest texts. Two that share a digest are both left out, so the workflow sends whichever it has. */
function byDigest(texts: string[]): Map<string, string> {
  const unique = new Map<string, string>();
  const shared = new Set<string>();
  for (const text of texts.toSorted((a, b) => b.length - a.length)) {
    const digest = digestOf(text);
    if ((unique.get(digest) ?? text) !== text) shared.add(digest);
    unique.set(digest, text);
  }
  return new Map([...unique].filter(([digest]) => !shared.has(digest)).slice(0, MAX_DIGESTS));
}
