// What queries read.
import { workflowInfo } from '@temporalio/workflow';
import type { TurnLine, View } from '../../protocol/internal/reads';
import { formatBytes } from '../../protocol/limits';
import type { Message } from '../../protocol/messages';
import { PAGE_CHARS, type Lines } from '../../protocol/pages';
import type { Conversation } from '../state/conversation';
import { stateOf } from '../state/status';
import { checkClaim } from '../step/turns';

export function readView(conversation: Conversation, view: Exclude<View, { name: 'snapshot' }>): Lines {
  const { transcript, journal, definition, held } = conversation;
  switch (view.name) {
    case 'transcript':
      return { lines: transcript.lines(view.from), version: transcript.revision };
    case 'definition':
      return { lines: [JSON.stringify(definition)], version: 0 };
    case 'state':
      return { lines: [JSON.stringify(stateOf(conversation))], version: workflowInfo().historyLength };
    case 'held':
      return { lines: held.has(view.key) ? [held.get(view.key) as string] : [], version: 0 };
    case 'turn': {
      const mismatch = checkClaim(conversation, view.claim);
      if (!mismatch) return journal.view(view.id, view.eventsAfter);
      const refusal: TurnLine = { type: 'failure', failure: { ...mismatch, text: '', usage: {}, steps: 0 } };
      return { lines: [JSON.stringify(refusal)], version: 0 };
    }
  }
}

/** Whole messages, for people at the Temporal UI or CLI. `next` is where the next part starts. */
export function transcriptPage({ transcript }: Conversation, from = 0): { messages: Message[]; next?: number } {
  const messages: Message[] = [];
  let total = 0;
  for (const [index, { role, bytes }] of transcript.entries.entries()) {
    if (index < from) continue;
    if (total > 0 && total + bytes > PAGE_CHARS) return { messages, next: index };
    total += bytes;
    const notice = `[${formatBytes(bytes)}: too large to show here. Use durable-claude export.]`;
    messages.push(bytes > PAGE_CHARS ? { role, content: notice } : transcript.at(index));
  }
  return { messages };
}
