// The end user's answers to calls: approvals, and the results of browser tools.
import type { Approval, Conversation, Waiting, WaitOptions } from '../client';
import { HttpError, ignoring } from './errors';
import type { Settings } from './options';
import { hasEnded, isToolPart, type ChatMessage, type ToolPart } from './ui-messages';

const MOVED_ON = 'The user sent a new message instead of answering. It comes next, so do not ask again before it.';
/** If another tab was first, the stream shows what it decided. */
const tooLate = ignoring('already_decided', 'unknown_approval', 'unknown_call');

export function isApproval(wait: Approval | Waiting): wait is Approval {
  return !('kind' in wait);
}

export function isForUser(wait: Approval | Waiting, { approvableTools, browserTools }: Settings): boolean {
  if (isApproval(wait)) return approvableTools.includes(wait.tool);
  return wait.kind === 'external' && browserTools.includes(wait.tool);
}

/**
 * The page posts all of its parts each time, so only those of calls that wait now are answers. The tool's name comes
 * from the wait, never from the page.
 */
export async function giveAnswers(
  chat: Conversation,
  waits: (Approval | Waiting)[],
  reply: ChatMessage,
  settings: Settings,
  { by, ...options }: WaitOptions & { by?: string },
): Promise<void> {
  const parts = reply.parts.filter(isToolPart);
  const answers = waits.flatMap((wait) => {
    const part = parts.findLast(({ toolCallId }) => toolCallId === wait.callId);
    return part && isAnswer(part, wait) ? [{ wait, part }] : [];
  });
  if (answers.some(({ wait }) => !isForUser(wait, settings))) throw new HttpError(403, 'You cannot answer that call.');

  const give = ({ id }: Approval | Waiting, { state, approval, output, errorText }: ToolPart): Promise<unknown> => {
    if (state === 'output-available') return chat.resolve(id, output, options);
    if (state === 'output-error') return chat.reject(id, textIn(errorText) ?? 'The page gave no reason.', options);
    const decision = { ...options, by, reason: textIn(approval?.reason) };
    return approval?.approved ? chat.approve(id, decision) : chat.deny(id, decision);
  };
  for (const { wait, part } of answers) await give(wait, part).catch(tooLate);
}

/**
 * A stock page posts answers only to its last message. So a question that holds up the user's own queued message
 * would do so for ever.
 */
export async function declineQuestions(
  chat: Conversation,
  queuedId: string,
  settings: Settings,
  { by, ...options }: WaitOptions & { by?: string },
): Promise<void> {
  if (settings.approvableTools.length + settings.browserTools.length === 0) return;
  const { turnId, queued, approvals, waiting } = await chat.state(options);
  // The message may have begun its turn meanwhile, and then the questions are its own.
  if (queued === 0 || turnId === queuedId) return;
  for (const wait of [...approvals, ...waiting].filter((each) => !each.background && isForUser(each, settings))) {
    const declining = isApproval(wait)
      ? chat.deny(wait.id, { ...options, by, reason: MOVED_ON })
      : chat.reject(wait.id, MOVED_ON, options);
    await declining.catch(tooLate);
  }
}

function isAnswer(part: ToolPart, wait: Approval | Waiting): boolean {
  if (!isApproval(wait)) return hasEnded(part) && part.state !== 'output-denied';
  return part.state === 'approval-responded' && typeof part.approval?.approved === 'boolean';
}

function textIn(value: unknown): string | undefined {
  return typeof value === 'string' && value.trim() !== '' ? value : undefined;
}
