import type Anthropic from '@anthropic-ai/sdk';
import { reject } from './errors';
import type { FakeRequest } from './script';

export type Block = Anthropic.Beta.BetaContentBlockParam;

/** A run of messages with one role, which the API reads as one message. */
export interface Turn {
  role: Anthropic.Beta.BetaMessageParam['role'];
  blocks: Block[];
  /** Where each block stood in the request, before merging. */
  sentPaths: string[];
}

const ROLES = new Set(['user', 'assistant', 'system']);
const MAX_MESSAGES = 100_000;

export function mergeTurns(messages: FakeRequest['messages']): Turn[] {
  if (!Array.isArray(messages) || messages.length === 0) reject('messages', 'send at least one message');
  if (messages.length > MAX_MESSAGES) reject('messages', `send at most ${MAX_MESSAGES} messages`);
  const turns: Turn[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    if (!ROLES.has(role)) reject(`messages.${index}.role`, 'must be user, assistant or system');
    if (typeof content !== 'string' && !Array.isArray(content)) {
      reject(`messages.${index}.content`, 'must be a string or a list of blocks');
    }
    let turn = turns.at(-1);
    if (turn?.role !== role) turns.push((turn = { role, blocks: [], sentPaths: [] }));
    if (content.length === 0 && role !== 'system') reject(`messages.${turns.length - 1}`, 'content must be non-empty');
    for (const [position, block] of blocksOf(content).entries()) {
      const path = `messages.${index}.content.${position}`;
      if (typeof block?.type !== 'string') reject(path, 'must be a block with a type');
      turn.blocks.push(block);
      turn.sentPaths.push(path);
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

/** Every block of the messages, those inside tool results included, with its position as sent. */
export function* allBlocks(turns: Turn[]): Generator<[block: Block, path: string]> {
  for (const { blocks, sentPaths } of turns) {
    for (const [index, block] of blocks.entries()) {
      yield [block, sentPaths[index]!];
      if (block.type !== 'tool_result' || !Array.isArray(block.content)) continue;
      for (const [position, inner] of blocksOf(block.content).entries()) {
        yield [inner, `${sentPaths[index]}.content.${position}`];
      }
    }
  }
}
