import type { CommonOptions } from '../options';
import { makeReadable } from '../serving';
import { existingTarget } from '../target';
import { note, printJson } from '../terminal/output';

export async function stopCommand(id: string, options: CommonOptions): Promise<void> {
  const target = await existingTarget(id, options);
  await target.conversation.stop();
  note('The stop is stored. It ends the turn that is running, if any is.');
  makeReadable(target);
  // Once a worker answers this query, it has processed the stop. So a worker that starts later runs no more of that
  // turn.
  const { status } = await target.conversation.state();
  if (options.json) printJson({ id, status });
}
