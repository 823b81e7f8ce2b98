// What a page should show of a turn. The history and the streams are both made from this, so they agree.
import type { CallRecord, StepRecord } from '../client';
import { isForUser } from './answers';
import { publicProblem } from './errors';
import type { Settings } from './options';
import type { Snapshot } from './snapshot';
import { approvalParts, questionPart, toolPart } from './tool-parts';
import type { ChatMetadata, PlainPart, ToolPart } from './ui-messages';

export interface ReplyStep {
  number: number;
  reasoning: string;
  text: string;
  /** Its text is still coming, and only the turn's events have it. */
  isLive: boolean;
  parts: (ToolPart | PlainPart)[];
}

export interface Reply {
  metadata: ChatMetadata;
  steps: ReplyStep[];
  /** The calls that the user must answer. A page posts answers only between streams, so a stream ends with these. */
  questions: ToolPart[];
}

export function replyOf(snapshot: Snapshot, settings: Settings, progress?: Map<string, { data: unknown }>): Reply {
  const { turn, waits } = snapshot;
  const { approvableTools, browserTools, fileUrl } = settings;
  const asked = waits.filter((wait) => isForUser(wait, settings));
  const isAmong = (among: typeof waits, { id }: CallRecord): boolean => among.some(({ callId }) => callId === id);
  const isAtWork = (call: CallRecord): boolean =>
    call.result === undefined && !call.queued && !call.server && !call.conversationId && !isAmong(waits, call);

  // A card cannot be moved, and a question may need a step of its own. So a call that may yet ask has no card.
  const hasCard = (call: CallRecord): boolean => {
    if (call.queued || isAmong(asked, call)) return false;
    if (call.result !== undefined || progress?.has(call.id)) return true;
    if (browserTools.includes(call.tool)) return call.waits?.some((wait) => wait.for === 'result') === true;
    return !approvableTools.includes(call.tool) || call.waits !== undefined;
  };
  const toReplyStep = (step: StepRecord): ReplyStep => ({
    number: step.number,
    reasoning: step.thinking,
    text: step.text,
    isLive: step.unfinished === true && turn.status === 'running' && step === turn.steps.at(-1),
    parts: [
      ...sourcesOf(step),
      ...(fileUrl ? (step.files ?? []).map((id) => filePart(fileUrl(id))) : []),
      ...step.calls.filter(hasCard).map((call) => toolPart(call, progress?.get(call.id))),
      ...step.calls.flatMap(approvalParts),
    ],
  });
  return {
    metadata: { ...settings.metadata?.(turn), ...metadataOf(snapshot) },
    steps: turn.steps.map(toReplyStep),
    questions: turn.steps.at(-1)?.calls.some(isAtWork) ? [] : asked.map(questionPart),
  };
}

function metadataOf({ turn, waits, isBlocked }: Snapshot): ChatMetadata {
  const { status, origin, startedAt, compacted, error } = turn;
  return {
    status: isBlocked ? 'blocked' : waits.length > 0 ? 'waiting' : status,
    origin,
    step: turn.steps.at(-1)?.number,
    startedAt,
    compacted,
    error: status === 'failed' && error ? publicProblem(error) : undefined,
  };
}

function filePart(url: string): PlainPart {
  return { type: 'file', url, mediaType: 'application/octet-stream' };
}

function sourcesOf({ number, citations }: StepRecord): PlainPart[] {
  const sources = new Map<string, PlainPart>();
  for (const citation of citations) {
    const isDocument = 'document_index' in citation;
    const place = isDocument ? String(citation.document_index) : 'url' in citation ? citation.url : citation.source;
    const title = (isDocument ? citation.document_title : citation.title) ?? undefined;
    const sourceId = `${number}:${place}`;
    const mediaType = citation.type === 'page_location' ? 'application/pdf' : 'text/plain';
    // A page makes a link of a URL, so no other scheme may pass for one.
    if (/^https?:\/\//i.test(place)) sources.set(sourceId, { type: 'source-url', sourceId, url: place, title });
    else sources.set(sourceId, { type: 'source-document', sourceId, mediaType, title: title ?? 'Document' });
  }
  return [...sources.values()];
}
