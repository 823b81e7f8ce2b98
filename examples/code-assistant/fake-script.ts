// Stands in for Claude when there is no key. It knows one task, and takes every fact from a tool's result.
import { basename } from 'node:path';
import type { BetaToolResultBlockParam } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { Message } from 'durable-claude/client';
import { reply, type FakeRequest } from 'durable-claude/testing';

export const TASK = 'Correct the spelling of "recieve" in the JavaScript file.';

export function fakeScript({ messages }: FakeRequest): ReturnType<typeof reply.text> {
  const results = (messages as Message[]).flatMap(resultsIn);
  const failed = results.find((result) => result.is_error);
  if (failed) return reply.text(`I stopped there. ${textOf(failed)}`);

  const [found, before, , after] = results.map(textOf);
  if (found === undefined) return reply.call('files__search_files', { path: '.', pattern: '*.js' });
  const path = basename(found);
  if (before === undefined) return reply.call('readFile', { path });
  if (after !== undefined) return reply.text(`${path} now reads:\n${after}`);
  return reply.calls([
    { name: 'writeFile', input: { path, content: before.replaceAll('recieve', 'receive') } },
    { name: 'readFile', input: { path } },
  ]);
}

function resultsIn({ content }: Message): BetaToolResultBlockParam[] {
  return typeof content === 'string' ? [] : content.filter((block) => block.type === 'tool_result');
}

function textOf({ content = '' }: BetaToolResultBlockParam): string {
  return typeof content === 'string' ? content : content.map((block) => ('text' in block ? block.text : '')).join('');
}
