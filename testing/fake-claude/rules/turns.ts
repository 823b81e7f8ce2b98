import type Anthropic from '@anthropic-ai/sdk';
import { reject } from '../errors';
import type { FakeRequest } from '../script';

export type Block = Anthropic.Beta.BetaContentBlockParam;

/** A run of messages with one role, which the API reads as one message. */
export interface Turn {
  role: Anthropic.Beta.BetaMessageParam['role'];
  blocks: Block[];
  /** Where each block stood in the request, before merging. */
  sentPaths: string[];
}

/** A block, and where it stood in the request before merging. */
export type Located = [block: Block, path: string];

const MAX_MESSAGES = 100_000;

export function mergeTurns(messages: FakeRequest['messages']): Turn[] {
  if (messages.length === 0) reject('messages', 'at least one message is required');
  if (messages.length > MAX_MESSAGES) reject('messages', `send at most ${MAX_MESSAGES} messages`);
  const turns: Turn[] = [];
  for (const [index, message] of messages.entries()) {
    const { role, content } = message;
    let turn = turns.at(-1);
    if (turn?.role !== role) turns.push((turn = { role, blocks: [], sentPaths: [] }));
    const mayBeEmpty =
      role === 'system' ? message.output_config : role === 'assistant' && index === messages.length - 1;
    if (!content?.length && !mayBeEmpty) {
      reject(
        `messages.${turns.length - 1}`,
        'all messages must have non-empty content except for the optional final assistant message',
      );
    }
    for (const [position, block] of blocksOf(content).entries()) {
      turn.blocks.push(block);
      turn.sentPaths.push(`messages.${index}.content.${position}`);
    }
  }
  return turns;
}

export function blocksOf(content: string | readonly object[] | undefined): Block[] {
  if (!content) return [];
  return typeof content === 'string' ? [{ type: 'text', text: content }] : (content as Block[]);
}

/** A compaction block that has content replaces everything before it. */
export function isSummary(block: { type: string; content?: unknown }): boolean {
  return block.type === 'compaction' && Boolean(block.content);
}

/** The turns that Claude reads: those from the last summary on. */
export function liveTurns(turns: Turn[]): Turn[] {
  const index = turns.findLastIndex((turn) => turn.blocks.some(isSummary));
  const first = turns[index];
  if (!first) return turns;
  const start = first.blocks.findLastIndex(isSummary);
  return [
    { role: first.role, blocks: first.blocks.slice(start), sentPaths: first.sentPaths.slice(start) },
    ...turns.slice(index + 1),
  ];
}

/** Every block of the messages. The blocks inside a tool result come before that result. */
export function allBlocks(turns: Turn[]): Located[] {
  const located: Located[] = [];
  for (const { blocks, sentPaths } of turns) {
    for (const [index, block] of blocks.entries()) {
      if (block.type === 'tool_result' && Array.isArray(block.content)) {
        for (const [position, inner] of blocksOf(block.content).entries()) {
          located.push([inner, `${sentPaths[index]}.content.${position}`]);
        }
      }
      located.push([block, sentPaths[index]!]);
    }
  }
  return located;
}

/** An error message names the tool result that a block is in, which the paths in an error's `details` do not. */
export function errorPath(path: string): string {
  return path.replace(/(\.content\.\d+)(?=\.content)/, '$1.tool_result');
}
