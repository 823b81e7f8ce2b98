import { AgentError, type Turn } from '../../client';
import { follow, leaveResumableOnSignal } from '../follow';
import type { CommonOptions } from '../options';
import { serve, warnOfBackgroundCalls } from '../serving';
import { announce, existingTarget } from '../target';
import { note } from '../terminal/output';
import { styleOf } from '../terminal/turn-printer';
import { UnpromptedTurns } from '../unprompted-turns';

export async function resumeCommand(id: string, options: CommonOptions): Promise<void> {
  const target = await existingTarget(id, options);
  await serve(target);
  leaveResumableOnSignal(target);
  announce(target);
  await target.conversation.resume();

  const turns = new UnpromptedTurns(target);
  let turn: Turn | undefined = await turns.find();
  if (!turn) throw new Error(`${id} has no turn to resume.`);
  // Messages may be queued behind the turn, and this command's worker may be the only one.
  while (turn) {
    turns.markShown(turn.id);
    const failure: unknown = await follow(target, turn, { style: styleOf(options.json, 'json') }).catch(
      (error: unknown) => error,
    );
    if (failure && (!(failure instanceof AgentError) || failure.code === 'blocked')) throw failure;
    turn = await turns.find();
    if (!(failure instanceof AgentError)) continue;
    if (!turn) throw failure;
    note(`error: ${failure.message}`);
  }
  if (turns.areExpected) await warnOfBackgroundCalls(target);
}
