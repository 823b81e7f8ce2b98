import { userInfo } from 'node:os';
import type { Interface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { AgentError, type Approval } from '../client';
import { commandLine } from './session';
import type { Target } from './target';
import { ask, isInteractive, openKeyboard } from './terminal/keyboard';
import { note } from './terminal/output';

const QUESTION = '  Approve? y, n, or n and a reason: ';
const CHECK_MS = 300;

export interface AskOptions {
  /** Never ask for an approval, and keep waiting if the turn is blocked. */
  watchOnly?: boolean;
  /** The keyboard, if the command already reads it. */
  keyboard?: Interface;
}

/**
 * Asks the person at the terminal to decide, or prints the commands for deciding. It shows the whole input, since all
 * of it will run.
 */
export async function offerApproval(target: Target, approval: Approval, options: AskOptions): Promise<void> {
  if (!(await isWaiting(target, approval))) return;
  for (const line of JSON.stringify(approval.input ?? null, null, 2).split('\n')) note(`    ${line}`);
  if (isInteractive && !options.watchOnly) await askInline(target, approval, options);
  if (await isWaiting(target, approval)) for (const line of decisionCommands(target, approval)) note(`  ${line}`);
}

export function decisionCommands({ session, id }: Target, approval: Approval): string[] {
  return ['approve', 'deny'].map((verb) => `To ${verb}: ${commandLine(session, verb, [id, approval.id])}`);
}

export function userName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return undefined;
  }
}

async function askInline(target: Target, approval: Approval, options: AskOptions): Promise<void> {
  const keyboard = options.keyboard ?? openKeyboard();
  const over = new AbortController();
  untilSettled(target, approval, over.signal).then(
    () => over.abort(),
    () => over.abort(),
  );
  try {
    for (;;) {
      const answer = await ask(keyboard, QUESTION, over.signal);
      if (answer === undefined) return;
      const [, yes, no, reason] = /^(?:(y|yes)|(no?)(?:[\s,:]+(.*))?)$/i.exec(answer.trim()) ?? [];
      if (!yes && !no) continue;
      await target.conversation[yes ? 'approve' : 'deny'](approval.id, { by: userName(), reason });
      return;
    }
  } catch (error) {
    // Someone else decided first, or the turn ended.
    if (!(error instanceof AgentError)) throw error;
    note(`  ${error.message}`);
  } finally {
    over.abort();
    if (!options.keyboard) keyboard.close();
  }
}

async function untilSettled(target: Target, approval: Approval, signal: AbortSignal): Promise<void> {
  do await sleep(CHECK_MS, undefined, { signal });
  while (await isWaiting(target, approval));
}

async function isWaiting({ conversation }: Target, approval: Approval): Promise<boolean> {
  return (await conversation.state()).approvals.some(({ id }) => id === approval.id);
}
