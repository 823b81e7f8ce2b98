import type { CommonOptions } from '../options';
import { hasLongRunningWorker } from '../pollers';
import { resumeCommand, serve } from '../serving';
import { existingTarget } from '../target';
import { note, printJson } from '../terminal/output';

export async function upgradeCommand(id: string, options: CommonOptions): Promise<void> {
  const target = await existingTarget(id, options);
  const { session, taskQueue, conversation } = target;
  await serve(target, 'definition');
  const { changed } = await conversation.upgrade();
  if (options.json) printJson({ id, changed });
  note(changed ? `${id} has adopted the current definition.` : `${id} already had the current definition.`);
  if ((await conversation.state()).status !== 'idle' && !(await hasLongRunningWorker(session, taskQueue))) {
    note(`Its turn is unfinished. To go on: ${resumeCommand(target)}`);
  }
}
