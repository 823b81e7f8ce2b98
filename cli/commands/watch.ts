import { follow } from '../follow';
import type { CommonOptions } from '../options';
import { makeReadable, mayRead, warnWhenUnserved } from '../serving';
import { announce, existingTarget } from '../target';
import { styleOf } from '../terminal/turn-printer';

export async function watchCommand(id: string, options: CommonOptions & { messageId?: string }): Promise<void> {
  const target = await existingTarget(id, options);
  announce(target);
  makeReadable(target);
  const { status, turnId: latest } = await target.conversation.state();
  const turnId = options.messageId ?? latest;
  if (turnId === undefined) throw new Error(`${id} has had no turn.`);
  // A workflow-only worker lets us show the turn, but cannot advance it.
  if (mayRead(target) && status !== 'idle' && status !== 'closed') warnWhenUnserved(target);
  await follow(target, target.conversation.turn(turnId), { style: styleOf(options.json, 'events'), watchOnly: true });
}
