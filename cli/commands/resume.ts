import { AgentError } from '../../client';
import { follow, leaveResumableOnSignal } from '../follow';
import type { CommonOptions } from '../options';
import { serve } from '../serving';
import { announce, existingTarget } from '../target';
import { note } from '../terminal/output';
import { styleOf } from '../terminal/turn-printer';

export async function resumeCommand(id: string, options: CommonOptions): Promise<void> {
  const target = await existingTarget(id, options);
  const { conversation } = target;
  await serve(target);
  leaveResumableOnSignal(target);
  announce(target);
  await conversation.resume();

  let { turnId } = await conversation.state();
  if (turnId === undefined) throw new Error(`${id} has no turn to resume.`);
  // Messages may be queued behind the turn, and this command's worker may be the only one.
  while (turnId !== undefined) {
    const failure: unknown = await follow(target, conversation.turn(turnId), {
      style: styleOf(options.json, 'json'),
    }).catch((error: unknown) => error);
    if (failure && (!(failure instanceof AgentError) || failure.code === 'blocked')) throw failure;
    const { turnId: latest } = await conversation.state();
    turnId = latest === turnId ? undefined : latest;
    if (!(failure instanceof AgentError)) continue;
    if (turnId === undefined) throw failure;
    note(`error: ${failure.message}`);
  }
}
