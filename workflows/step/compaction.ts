// Replaces the oldest steps with a summary, before the model's window or the transcript's limit is reached.
import { log } from '@temporalio/workflow';
import type { NoReply, SummaryRequest } from '../../protocol/internal/activities';
import { MAX_TRANSCRIPT_BYTES, tooLarge } from '../../protocol/limits';
import { blocksOf, withoutCitations } from '../../protocol/messages';
import { SUMMARY_START } from '../../protocol/notices';
import { runActivity } from '../runtime/activities';
import { hasFix } from '../runtime/fixes';
import type { Entry, Item } from '../state/transcript';
import { archive } from './archive';
import { countResult, runBilledActivity } from './billing';
import { claudeRequestOf } from './fallback';
import type { Step } from './step';

// Shares of the context window, or of the byte limit.
const COMPACT_AT = 0.8;
const KEEP_RECENT = 0.2;
/** Dropping less than this is not worth a summary, since the next step would need another. */
const WORTH_DROPPING = 0.1;

const SUMMARY_SO_FAR_KEY = 'summary-so-far';

export function compactionIsDue(step: Step): boolean {
  const { transcript } = step.conversation;
  if (serverCut(step) > 0 || step.turn.mustCompact || transcript.bytes > MAX_TRANSCRIPT_BYTES) return true;
  const full =
    transcript.tokens > windowOf(step) * COMPACT_AT || transcript.bytes > step.definition.compaction.maxBytes;
  return (
    full &&
    !step.turn.compactionPostponed &&
    canCompact(step) &&
    shareOf(step, droppable(step, chooseCut(step))) >= WORTH_DROPPING &&
    !isAskingAgain(step)
  );
}

/** Otherwise a transcript that is still nearly full after its summary would buy another before every try. */
function isAskingAgain({ turn, number }: Step): boolean {
  return turn.announcedStep >= number && hasFix('summary-in-parts');
}

/** False when there is nothing to drop, or when the turn's own messages would not fit even with nothing else. */
export function canCompact(step: Step, countedTokens = 0): boolean {
  const { entries, unmeasured, tokens: expected } = step.conversation.transcript;
  const estimate = entries.filter((entry) => isOwnMessage(step, entry)).reduce((sum, { tokens }) => sum + tokens, 0);
  // A PDF can be far longer than we estimate. If only the turn's own messages are unmeasured, the
  // tokens that the API counted beyond our estimate belong to them.
  const excess = unmeasured.every((entry) => isOwnMessage(step, entry)) ? Math.max(countedTokens - expected, 0) : 0;
  return estimate + excess < windowOf(step) && droppable(step, entries.length).length > 0;
}

/** A long summary takes a request for each part. It returns `more` after each but the last, so budgets are checked between. */
export async function compact(step: Step): Promise<NoReply | 'more' | undefined> {
  const { conversation } = step;
  const { transcript } = conversation;
  const heartbeatTimeout = step.definition.heartbeatTimeoutMs;
  const summarizedAt = serverCut(step);
  if (summarizedAt > 0) {
    const block = blocksOf(transcript.at(summarizedAt).content).findLast((each) => each.type === 'compaction');
    return drop(step, summarizedAt, block?.content ?? '', () => []);
  }
  if (!canCompact(step)) {
    return {
      type: 'failed',
      problem: { code: 'too_large', message: tooLarge('The transcript', transcript.bytes, MAX_TRANSCRIPT_BYTES) },
    };
  }

  const { revision } = transcript;
  const begun = conversation.state.partialSummary;
  const soFar = begun?.revision === revision ? begun : { revision, to: chooseCut(step), offset: 0, text: '' };
  const cut = soFar.to;
  const isNeeded = step.turn.mustCompact || transcript.bytes > MAX_TRANSCRIPT_BYTES;
  const inParts = hasFix('summary-in-parts');
  const request: SummaryRequest = {
    ...claudeRequestOf(conversation, step.turn),
    turnId: step.turn.id,
    revision,
    to: endOfSummary(step, cut),
    contextWindow: windowOf(step),
    part: inParts ? { offset: soFar.offset, key: SUMMARY_SO_FAR_KEY } : undefined,
    lastResort: (isNeeded && transcript.rejections > 0) || undefined,
  };
  const name = step.definition.hooks?.includes('onReply') ? 'claudeAgent.checkedSummarize' : 'claudeAgent.summarize';
  const label = `Summarise ${request.to} messages`;
  // 0.1.0 went on as soon as the activity ended, and its histories depend on that.
  const summary = inParts
    ? await conversation.held.until(
        runBilledActivity(conversation, name, request, label),
        SUMMARY_SO_FAR_KEY,
        soFar.text,
      )
    : countResult<typeof name>(conversation, await runActivity(name, request, { summary: label, heartbeatTimeout }));
  if (summary.type === 'failed' && !isNeeded) {
    step.turn.postponeCompaction();
    log.warn('Compaction was put off', { code: summary.problem.code });
    return undefined;
  }
  if (summary.type === 'failed' && summary.problem.code === 'context_window' && inParts) transcript.countRejection();
  if (summary.type !== 'summary') return summary;
  conversation.setPartialSummary(
    summary.next === undefined ? undefined : { ...soFar, offset: summary.next, text: summary.text },
  );
  if (summary.next !== undefined) {
    conversation.unblock();
    return 'more';
  }
  const content = `${SUMMARY_START}\n\n<summary>\n${summary.text}\n</summary>`;
  return drop(step, cut, summary.text, (dropped) => [
    { message: { role: 'user', content } },
    ...dropped.filter((item) => isOwnMessage(step, item)),
  ]);
}

async function drop(
  step: Step,
  cut: number,
  summary: string,
  replace: (dropped: Item[]) => Item[],
): Promise<NoReply | undefined> {
  const { conversation, turn } = step;
  const { transcript } = conversation;
  const notArchived = await archive(step, { to: cut }, summary);
  if (notArchived) return notArchived;
  const compacted = (items: Item[]): Item[] => {
    const kept = replace(items.slice(0, cut));
    conversation.turnLog.markCompacted(items.slice(0, cut).filter((item) => !kept.includes(item)));
    return [...kept, ...items.slice(cut).map(uncited)];
  };
  transcript.rewrite(compacted, { discards: true });
  turn.setMustCompact(false);
  conversation.journal.log(turn.id, { type: 'compaction', step: step.number, dropped: cut });
  log.info('Transcript compacted', { dropped: cut, kept: transcript.entries.length });
  return undefined;
}

/** A citation refers to its source by its position among all sources, and those before it have just been dropped. */
function uncited(item: Item): Item {
  const blocks = blocksOf(item.message.content);
  const content = blocks.map(withoutCitations);
  if (content.every((block, index) => block === blocks[index]) || !hasFix('summary-in-parts')) return item;
  return { ...item, message: { ...item.message, content } };
}

/** The index of the first message to keep. It is never inside a step, and may be the end. */
function chooseCut(step: Step): number {
  const { entries } = step.conversation.transcript;
  const keep = step.turn.setbacks.overflows > 1 ? 0 : KEEP_RECENT;
  const oldest = entries.findIndex((entry) => !isOwnMessage(step, entry));
  // Even a short transcript must shrink, if the API says that it is too long.
  const budget = Math.min(keep, shareOf(step, entries) / 2);
  let cut = entries.length;
  let kept = 0;
  for (let index = entries.length - 1; index > oldest; index--) {
    const entry = entries[index] as Entry;
    kept += shareOf(step, [entry]);
    if (kept > budget) break;
    if (!entry.attached) cut = index;
  }
  return cut;
}

/** A message that has no reply yet can still be rewound or withdrawn, so it must not reach the summary. */
function endOfSummary(step: Step, cut: number): number {
  return step.conversation.transcript.entries.slice(0, cut).findLastIndex((entry) => !isOwnMessage(step, entry)) + 1;
}

/** The index of the latest summary that the API itself wrote, or -1. */
function serverCut({ conversation }: Step): number {
  return conversation.transcript.entries.findLastIndex((entry) => entry.summarizes && !entry.attached);
}

function droppable(step: Step, cut: number): Entry[] {
  return step.conversation.transcript.entries.slice(0, cut).filter((entry) => !isOwnMessage(step, entry));
}

/** The messages that the turn is answering. They are never dropped. */
function isOwnMessage({ turn }: Step, { messageId }: { messageId?: string }): boolean {
  return messageId !== undefined && turn.messageIds.includes(messageId);
}

function shareOf(step: Step, entries: readonly Entry[]): number {
  const { maxBytes } = step.definition.compaction;
  return entries.reduce((sum, { tokens, bytes }) => sum + Math.max(tokens / windowOf(step), bytes / maxBytes), 0);
}

function windowOf({ conversation, definition }: Step): number {
  return Math.min(conversation.state.pin.contextWindow ?? Infinity, definition.compaction.contextWindow);
}
