// How 0.1.0 handled a rejected request: in the workflow, by the error's text. Its histories replay through this
// file, so nothing here may change. Today's repairs are in `activities/claude/repair/`.
import type { Rejected } from '../../protocol/internal/activities';
import { blocksOf, isMedia, isResult, textOf, type Block, type ResultBlock } from '../../protocol/messages';
import { cutText } from '../../protocol/pages';
import type { Problem } from '../../protocol/public';
import type { Item, Transcript } from '../state/transcript';
import type { Turn } from '../state/turn';
import type { Step } from './step';

export function handleRejectionAs010(
  { conversation, turn }: Step,
  rejected: Rejected,
  problem: Problem,
): Problem | undefined {
  const { message } = rejected;
  if (turn.maxTokens !== undefined && message.includes('max_tokens')) {
    return {
      ...problem,
      code: 'max_tokens',
      message: `Claude's reply was cut off, and the model allows no more room: ${message}`,
    };
  }
  if (conversation.state.container && /\bcontainer\b/i.test(message)) {
    conversation.dropContainer();
    return undefined;
  }
  if (turn.resumption && rejected.errorCode?.startsWith('resumption_')) {
    turn.dropResumption();
    conversation.transcript.rewrite((items) =>
      items.slice(0, items.findLastIndex((item) => item.message.role === 'user') + 1),
    );
    return undefined;
  }
  const repaired = repair(conversation.transcript, turn, rejected);
  if (!repaired) return problem;
  for (const id of repaired.withdrawn.filter((withdrawn) => turn.messageIds.includes(withdrawn)))
    conversation.journal.failMessage(id, problem);
  return undefined;
}

/**
 * Mends the transcript so that the request is worth repeating, and names the messages that had to
 * go. Returns nothing if the fault is the turn's own message, or cannot be found.
 */
export function repair(transcript: Transcript, turn: Turn, rejected: Rejected): { withdrawn: string[] } | undefined {
  if (/thinking|signature|different conversation/i.test(rejected.message) && transcript.dropThinking())
    return { withdrawn: [] };

  const evidence = { rejections: transcript.countRejection(), aboutMedia: ABOUT_MEDIA.test(rejected.message) };
  const reason = cutText(rejected.message, 500);
  const withdrawn: string[] = [];
  const changed = transcript.rewrite((items) => {
    const named = namedBlocks(items, rejected);
    const isFaulty = (item: Item, block: Block, index: number): boolean =>
      named.size > 0 ? named.get(item)?.has(index) === true : isSuspect(item, block, turn, evidence);
    const holdsFault = (item: Item): boolean =>
      item.message.role === 'user' &&
      blocksOf(item.message.content).some((block, index) => isFaulty(item, block, index));

    return items.flatMap((item) => {
      if (!holdsFault(item) || (item.fresh && item.messageId === turn.id)) return [item];
      if (item.fresh && item.messageId !== undefined) {
        withdrawn.push(item.messageId);
        return [];
      }
      const blocks = blocksOf(item.message.content);
      const content = blocks.map((block, index) => (isFaulty(item, block, index) ? noticeFor(block, reason) : block));
      // We already replaced these blocks with notices. If the API still rejects the request, they were not the cause.
      if (JSON.stringify(content) === JSON.stringify(blocks)) return [item];
      const original = item.original ?? (named.size > 0 ? undefined : item.message);
      return [{ ...item, original, message: { ...item.message, content } }];
    });
  });
  return changed ? { withdrawn } : undefined;
}

/** The blocks that the error points at, by message. */
function namedBlocks(items: Item[], { paths, message }: Rejected): Map<Item, Set<number>> {
  const named = new Map<Item, Set<number>>();
  // `paths` count messages as sent. A path in the text counts them after same-role neighbours are merged.
  const groups: Item[][] = [];
  for (const item of items) {
    const last = groups.at(-1);
    if (!paths && last?.[0]?.message.role === item.message.role) last.push(item);
    else groups.push([item]);
  }
  for (const path of paths ?? [message]) {
    const [, messageIndex, blockIndex] = /^messages\.(\d+)\.content\.(\d+)/.exec(path) ?? [];
    const positions = groups[Number(messageIndex)]?.flatMap((item) =>
      blocksOf(item.message.content).map((_, index) => ({ item, index })),
    );
    const position = positions?.[Number(blockIndex)];
    if (position) named.set(position.item, (named.get(position.item) ?? new Set<number>()).add(position.index));
  }
  return named;
}

const ABOUT_MEDIA = /\b(file|url|image|pdf|document|download)/i;

/**
 * When the error gives no path, we suspect what the API has not seen before. A text result may record a
 * payment, so we would rather fail one turn than lose it: it is replaced only after a second rejection.
 * Old images and documents are suspected then too, since their URL may have expired.
 */
function isSuspect(
  { fresh, messageId }: Item,
  block: Block,
  turn: Turn,
  { rejections, aboutMedia }: { rejections: number; aboutMedia: boolean },
): boolean {
  const holdsMedia = (isResult(block) ? blocksOf(block.content) : [block]).some(isMedia);
  if (!fresh) return rejections > 1 && aboutMedia && holdsMedia;
  if (isResult(block)) return holdsMedia || rejections > (aboutMedia ? 3 : 1);
  return messageId !== undefined && !turn.messageIds.includes(messageId);
}

const REJECTED_RESULT = 'The tool ran, but the API refused its result, so it is not shown: ';
const REJECTED_ERROR = 'The call ended in an error, whose text the API refused: ';
const REJECTED_BLOCK = '[Removed, because the API refused it: ';

function noticeFor(block: Block, reason: string): Block {
  if (!isResult(block)) {
    return block.type === 'text' && block.text.startsWith(REJECTED_BLOCK)
      ? block
      : { type: 'text', text: `${REJECTED_BLOCK}${reason}]` };
  }
  if ([REJECTED_RESULT, REJECTED_ERROR].some((notice) => textOf(block.content).startsWith(notice))) return block;
  return {
    ...block,
    content: (block.is_error ? REJECTED_ERROR : REJECTED_RESULT) + reason,
    is_error: true,
  } satisfies ResultBlock;
}

/** Puts back what was replaced on suspicion. The API still rejected the request, so those guesses were wrong. */
export function undoGuesses(transcript: Transcript): void {
  transcript.rewrite((items) =>
    items.map((item) => (item.original ? { ...item, message: item.original, original: undefined } : item)),
  );
}
