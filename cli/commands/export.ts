import { toMarkdown } from '../markdown';
import type { CommonOptions } from '../options';
import { makeReadable } from '../serving';
import { existingTarget } from '../target';
import { print, printJson } from '../terminal/output';

export async function exportCommand(id: string, options: CommonOptions & { format: string }): Promise<void> {
  const target = await existingTarget(id, options);
  makeReadable(target);
  const recording = await target.conversation.export();
  if (options.format === 'markdown') print(toMarkdown(recording.messages));
  else printJson(recording, 2);
}
