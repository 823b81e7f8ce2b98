// The end user's answers to calls: approvals, and the results of browser tools.
import type { Approval, Conversation, Waiting, WaitOptions } from '../client';
import { HttpError, ignoring } from './errors';
import type { Settings } from './options';
import { hasEnded, isToolPart, type ChatMessage, type ToolPart } from './ui-messages';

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
  // If another tab was first, the stream shows what it decided.
  const tooLate = ignoring('already_decided', 'unknown_approval', 'unknown_call');
  for (const { wait, part } of answers) await give(wait, part).catch(tooLate);
}

function isAnswer(part: ToolPart, wait: Approval | Waiting): boolean {
  if (!isApproval(wait)) return hasEnded(part) && part.state !== 'output-denied';
  return part.state === 'approval-responded' && typeof part.approval?.approved === 'boolean';
}

function textIn(value: unknown): string | undefined {
  return typeof value === 'string' && value.trim() !== '' ? value : undefined;
}
