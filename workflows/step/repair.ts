// Keeps the transcript one that the API accepts. The activity finds out what must change, and this applies it.
import { log } from '@temporalio/workflow';
import type { Failed, Repair, RepairFacts } from '../../protocol/internal/activities';
import { blocksOf, isCall, type Block } from '../../protocol/messages';
import type { Transcript } from '../state/transcript';
import type { Turn } from '../state/turn';
import { archive } from './archive';
import type { Step } from './step';

export function repairFacts(transcript: Transcript, turn: Turn): RepairFacts {
  const { entries, rejections } = transcript;
  const indexOf = (id: string): number => entries.findLastIndex(({ messageId }) => messageId === id);
  return {
    freshFrom: entries.findLastIndex(({ fresh }) => !fresh) + 1,
    own: turn.messageIds.map(indexOf).filter((index) => index >= 0),
    rejections,
  };
}

/** Returns a failure, and changes nothing, if `onCompact` could not take the messages that are to be left out. */
export async function applyRepair(step: Step, repair: Repair): Promise<Failed | undefined> {
  const { conversation, turn, number } = step;
  const { reason, changes, edits, leftOut, dropsContainer } = repair;
  const notArchived = leftOut && (await archive(step, leftOut, changes.join(' ')));
  if (notArchived) return notArchived;

  const editAt = new Map(edits.map((edit) => [edit.index, edit]));
  const isLeftOut = (index: number): boolean =>
    !!leftOut && index >= leftOut.from && index < leftOut.to && editAt.has(index);
  if (leftOut)
    conversation.turnLog.markCompacted(conversation.transcript.entries.filter((_, index) => isLeftOut(index)));
  conversation.transcript.rewrite((items) =>
    items.map((item, index) => {
      const edit = editAt.get(index);
      if (!edit) return item;
      const { message, messageId } = item;
      if (edit.content.length === 0 && messageId !== turn.id && turn.messageIds.includes(messageId as string))
        conversation.journal.failMessage(messageId as string, { code: 'rejected', message: reason });
      const old = blocksOf(message.content);
      const content = edit.content.map((block) => (typeof block === 'number' ? (old[block] as Block) : block));
      const isNotice = isLeftOut(index) || edit.role !== message.role;
      return { ...item, ...(isNotice && { turn: undefined, step: undefined }), message: { role: edit.role, content } };
    }),
  );
  if (dropsContainer) conversation.dropContainer();
  conversation.journal.log(turn.id, { type: 'repair', step: number, reason, changes });
  log.warn('Transcript repaired', { turnId: turn.id, edits: edits.length, leftOut });
  return undefined;
}

/** Takes back the messages that the API has never accepted, apart from results and those that it `spares`. */
export function withdrawMessages(transcript: Transcript, spares: (messageId: string) => boolean): void {
  transcript.rewrite((items) => items.filter(({ fresh, messageId: id }) => !fresh || id === undefined || spares(id)));
}

/** A turn that ends early may leave a server tool's call without a result. The API accepts no message after that. */
export function closeServerCalls(transcript: Transcript): void {
  const open = new Set<unknown>(transcript.serverCalls);
  if (open.size === 0) return;
  const isOpen = (block: Block): boolean => 'id' in block && open.has(block.id);
  const isOrphan = (block: Block): boolean =>
    isCall(block) && !!block.caller && 'tool_id' in block.caller && open.has(block.caller.tool_id);
  transcript.rewrite((items) =>
    items.map((item) => {
      const blocks = blocksOf(item.message.content);
      if (!blocks.some((block) => isOpen(block) || isOrphan(block))) return item;
      const content = blocks
        .filter((block) => !isOpen(block))
        .map((block) => (isOrphan(block) ? ({ ...block, caller: undefined } as Block) : block));
      return { ...item, message: { ...item.message, content } };
    }),
  );
}
