import { toMarkdown } from '../markdown';
import type { CommonOptions } from '../options';
import { makeReadable } from '../serving';
import { existingTarget } from '../target';
import { print, printJson } from '../terminal/output';

export async function exportCommand(id: string, options: CommonOptions & { format: string }): Promise<void> {
  const target = await existingTarget(id, options);
  makeReadable(target);
  const messages = await target.conversation.transcript();
  if (options.format === 'markdown') print(toMarkdown(messages));
  else printJson({ messages }, 2);
}
