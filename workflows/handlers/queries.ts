// The queries. They change nothing and add no history.
import { workflowInfo } from '@temporalio/workflow';
import { digestOf, toOutline } from '../../protocol/internal/outline';
import { INTERNAL_QUERIES, type ReadRequest, type View } from '../../protocol/internal/reads';
import { formatBytes } from '../../protocol/limits';
import type { Message } from '../../protocol/messages';
import { PAGE_CHARS, pageOfLines, type Lines, type ViewPage } from '../../protocol/pages';
import { QUERIES } from '../../protocol/public';
import { latestTask, setQueryHandler } from '../sdk/late-query';
import type { Conversation } from '../state/conversation';
import { unanswered } from '../state/journal';
import { stateOf } from '../state/status';
import { checkedLength } from '../step/check-messages';
import { checkClaim } from './messages';
import { recordingHead } from './recording-view';
import { Router } from './router';
import { requestView, turnsView } from './turn-views';

export function setQueryHandlers(router: Router): void {
  setQueryHandler(QUERIES.state, () => stateOf(router.forReading()), 'Status, waiting approvals and usage');
  setQueryHandler(
    QUERIES.transcript,
    (request?: { from?: number }) => transcriptPage(router.forReading(), request?.from),
    'The messages. A long transcript comes in parts: pass { "from": <next> }',
  );
  setQueryHandler(INTERNAL_QUERIES.read, (request: ReadRequest) => read(router, request), 'Internal: a page of a view');
  setQueryHandler(
    INTERNAL_QUERIES.admitted,
    (key: string) => router.forReading().uploads.hasBegun(key),
    'Internal: whether a large value may be sent',
  );
}

/** `null` asks the reader to try again. */
function read({ mode }: Router, { view, offset }: ReadRequest): ViewPage | null {
  if (view.name === 'snapshot') {
    const snapshot = mode.name === 'frozen' ? mode.snapshot : [];
    // The first line's length is the view's version. It differs between releases, so a reader that gets pages
    // from workers of two releases starts again.
    return pageOfLines(snapshot, offset, snapshot[0]?.length ?? 0);
  }
  if (mode.name === 'loading') return null;
  // The message may be among the buffered signals.
  if (mode.name === 'frozen' && view.name === 'turn' && !mode.conversation.journal.knows(view.id)) return null;
  const { lines, version } = readView(mode.conversation, view);
  return { ...pageOfLines(lines, offset, version), at: view.name === 'turn' ? latestTask() : undefined };
}

function readView(conversation: Conversation, view: Exclude<View, { name: 'snapshot' }>): Lines {
  const { transcript, journal, state } = conversation;
  switch (view.name) {
    case 'transcript': {
      const end = checkedLength(conversation);
      if (view.withHead) {
        const lines = transcript.lines(0, end);
        const head = JSON.stringify(recordingHead(conversation, end));
        return {
          lines: [head, ...(view.known ? toOutline(lines, view.known) : lines)],
          version: digestOf(transcript.revision + head),
        };
      }
      if (!view.known) return { lines: transcript.lines(view.from, end), version: transcript.revision };
      // An outline has versions of its own, so that a reader never joins its pages to those from an older worker.
      return { lines: toOutline(transcript.lines(view.from, end), view.known), version: -1 - transcript.revision };
    }
    case 'turns':
      return turnsView(conversation, view);
    case 'request':
      return requestView(conversation, view);
    case 'context':
      return { lines: [JSON.stringify({ context: state.start.context })], version: 0 };
    case 'definition':
      return { lines: [JSON.stringify(state.pin.definition)], version: 0 };
    case 'state':
      return { lines: [JSON.stringify(stateOf(conversation))], version: workflowInfo().historyLength };
    case 'held': {
      const json = conversation.held.jsonOf(view.key);
      return { lines: json === undefined ? [] : [json], version: 0 };
    }
    case 'turn': {
      const mismatch = checkClaim(conversation, view.claim);
      if (mismatch) return { lines: [JSON.stringify(unanswered(mismatch))], version: 0 };
      return journal.view(view.id, view.eventsAfter, view.subAgents);
    }
  }
}

/** Whole messages, for people at the Temporal UI or CLI. `next` is where the next part starts. */
function transcriptPage(conversation: Conversation, from = 0): { messages: Message[]; next?: number } {
  const { transcript } = conversation;
  const messages: Message[] = [];
  let total = 0;
  for (const [index, { role, bytes }] of transcript.entries.slice(0, checkedLength(conversation)).entries()) {
    if (index < from) continue;
    if (total > 0 && total + bytes > PAGE_CHARS) return { messages, next: index };
    total += bytes;
    const notice = `[${formatBytes(bytes)}: too large to show here. Use durable-claude export.]`;
    messages.push(bytes > PAGE_CHARS ? { role, content: notice } : transcript.at(index));
  }
  return { messages };
}
