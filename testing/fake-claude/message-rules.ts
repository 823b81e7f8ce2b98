import type Anthropic from '@anthropic-ai/sdk';
import { reject } from './errors';
import type { FakeRequest } from './script';
import { blocksOf, type Block, type Turn } from './turns';

type Call = Anthropic.Beta.BetaToolUseBlockParam;
type Result = Anthropic.Beta.BetaToolResultBlockParam;

/** The API merges consecutive messages of one role before these checks, so their paths count the merged messages. */
export function checkMessages(request: FakeRequest, turns: Turn[]): void {
  for (const [index, { role, blocks }] of turns.entries()) {
    blocks.forEach((block, position) => checkBlock(block, role, `messages.${index}.content.${position}`));
  }
  checkCallsAndResults(turns);
  checkServerCalls(turns);
  checkFirstTurn(turns[0]!);
  checkLastTurn(request, turns);
}

export function checkText({ text }: { text: string }, path: string): void {
  if (typeof text !== 'string' || !/\S/.test(text)) reject(path, 'a text block must hold non-whitespace text');
}

function checkBlock(block: Block, role: Turn['role'], path: string): void {
  switch (block.type) {
    case 'text':
      checkText(block, path);
      if (role === 'user' && block.citations?.length) reject(path, 'user text cannot carry citations');
      break;
    case 'document':
      if (role === 'assistant') reject(path, 'an assistant message cannot hold a document');
      break;
    case 'tool_use':
      if (role !== 'assistant') reject(path, 'only an assistant message can hold a tool_use block');
      if (!/^[\w-]+$/.test(block.id ?? '')) reject(`${path}.id`, 'must consist of letters, digits, _ and -');
      if (typeof block.input !== 'object' || block.input === null || Array.isArray(block.input)) {
        reject(`${path}.input`, 'must be an object');
      }
      break;
    case 'tool_result':
      if (role !== 'user') reject(path, 'only a user message can hold a tool_result block');
      checkResult(block, path);
      break;
  }
}

function checkResult(result: Result, path: string): void {
  const content = result.content ?? '';
  if (typeof content !== 'string' && !Array.isArray(content))
    reject(`${path}.content`, 'must be a string or a list of blocks');
  if (Array.isArray(content)) {
    blocksOf(content).forEach((block, index) => checkBlock(block, 'user', `${path}.content.${index}`));
  }
  if (result.status && result.is_error !== undefined) reject(path, 'send status or is_error, not both');
  if (!result.is_error) return;
  if (content.length === 0) reject(path, 'an error result cannot be empty');
  if (!isTextOnly(result)) reject(path, 'an error result can hold only text');
}

function isTextOnly(result: Result): boolean {
  return blocksOf(result.content).every((block) => block.type === 'text');
}

function isProgrammatic(block: Block): boolean {
  return block.type === 'tool_use' && (block.caller?.type ?? 'direct') !== 'direct';
}

function checkCallsAndResults(turns: Turn[]): void {
  const seenIds = new Set<string>();
  const running = new Map<string, Call>();
  let unanswered = new Map<string, Call>();
  const requireAnswers = (index: number): void => {
    if (unanswered.size === 0) return;
    reject(
      `messages.${index}`,
      `the next message has no tool_result for tool_use ${[...unanswered.keys()].join(', ')}`,
    );
  };

  for (const [index, { blocks }] of turns.entries()) {
    const calls = new Map<string, Call>();
    for (const [position, block] of blocks.entries()) {
      const path = `messages.${index}.content.${position}`;
      if (block.type === 'tool_use') {
        if (seenIds.has(block.id)) reject(path, `tool_use ids must be unique, but ${block.id} is used again`);
        seenIds.add(block.id);
        calls.set(block.id, block);
      } else if (block.type === 'tool_result') {
        const id = block.tool_use_id;
        const call = unanswered.get(id) ?? running.get(id);
        if (!call) reject(path, `the previous message has no unanswered tool_use for tool_result ${id}`);
        if (position > 0 && blocks[position - 1]?.type !== 'tool_result')
          reject(path, 'tool_result blocks must come before other content');
        if (call.toolset_name && block.toolset_name !== call.toolset_name)
          reject(path, 'must repeat the toolset_name of its call');
        if (isProgrammatic(call) && !isTextOnly(block))
          reject(path, 'the result of a programmatic call can hold only text');
        unanswered.delete(id);
        if (block.status === 'running') running.set(id, call);
        else running.delete(id);
      }
    }
    requireAnswers(index - 1);
    unanswered = calls;
  }
  requireAnswers(turns.length - 1);
}

function isServerCall(block: Block): block is Extract<Block, { type: 'server_tool_use' | 'mcp_tool_use' }> {
  return block.type === 'server_tool_use' || block.type === 'mcp_tool_use';
}

/** A server tool call without a result gets it in Claude's next reply. Until then, the user may send only tool results. */
function checkServerCalls(turns: Turn[]): void {
  const open = new Map<string, number>();
  for (const [index, { role, blocks }] of turns.entries()) {
    for (const block of blocks) {
      if (isServerCall(block)) open.set(block.id, index);
      else if (role === 'assistant' && 'tool_use_id' in block) open.delete(block.tool_use_id);
      else if (role === 'user' && block.type !== 'tool_result' && open.size > 0) {
        const [id, openedAt] = [...open][0]!;
        reject(
          `messages.${openedAt}`,
          `server tool call ${id} has no result, so only tool_result blocks may follow it`,
        );
      }
    }
  }
}

function checkFirstTurn({ role, blocks }: Turn): void {
  if (role === 'assistant' && !blocks.some((block) => block.type === 'compaction')) {
    reject('messages.0', 'the first message must come from the user');
  }
}

function checkLastTurn(request: FakeRequest, turns: Turn[]): void {
  const { role, blocks } = turns.at(-1)!;
  if (role !== 'assistant') {
    if (!request.container && turns.at(-2)?.blocks.some(isProgrammatic)) {
      reject('container', 'is required to answer a call made from code execution');
    }
    return;
  }
  const hasToken = request.resumption?.type === 'enabled' && Boolean(request.resumption.token);
  const isPaused = blocks.some((block) => isServerCall(block) || 'tool_use_id' in block || block.type === 'compaction');
  if (!hasToken && !isPaused) {
    reject(`messages.${turns.length - 1}`, 'assistant prefill is not supported; end with a user message');
  }
}
