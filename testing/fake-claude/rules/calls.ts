import type Anthropic from '@anthropic-ai/sdk';
import { reject, Rejection } from '../errors';
import { resumptionToken } from './resumption';
import type { FakeRequest } from '../script';
import { BLOCKS } from './shapes';
import { blocksOf, type Block, type Turn } from './turns';

type Call = Anthropic.Beta.BetaToolUseBlockParam;
type Result = Anthropic.Beta.BetaToolResultBlockParam;
type ServerCall = Extract<Block, { type: 'server_tool_use' | 'mcp_tool_use' }>;

/** Checks that calls and results pair up. Paths count merged messages. */
export function checkCalls(request: FakeRequest, turns: Turn[]): void {
  checkClientCalls(request, turns);
  checkServerCalls(turns);
  checkProgrammaticAnswer(request, turns);
}

export function isServerCall(block: Block): block is ServerCall {
  return block.type === 'server_tool_use' || block.type === 'mcp_tool_use';
}

export function isTextOnly(result: Result): boolean {
  return blocksOf(result.content).every((block) => block.type === 'text');
}

function isProgrammatic(block: Block): boolean {
  return block.type === 'tool_use' && (block.caller?.type ?? 'direct') !== 'direct';
}

function checkClientCalls(request: FakeRequest, turns: Turn[]): void {
  const seenIds = new Set<string>();
  const running = new Map<string, Call>();
  let unanswered = new Map<string, Call>();

  for (const [index, { blocks }] of turns.entries()) {
    const calls = new Map<string, Call>();
    for (const [position, block] of blocks.entries()) {
      const path = `messages.${index}.content.${position}`;
      if (block.type === 'tool_use') {
        if (seenIds.has(block.id)) reject(path, '`tool_use` ids must be unique');
        seenIds.add(block.id);
        calls.set(block.id, block);
      } else if (block.type === 'tool_result') {
        const id = block.tool_use_id;
        const call = unanswered.get(id) ?? running.get(id) ?? rejectOrphan(id, blocks.slice(0, position), path);
        // The API does not see a result that follows other content, and so reports its call as unanswered.
        if (position > 0 && blocks[position - 1]?.type !== 'tool_result') requireAnswers(unanswered, index - 1);
        checkAnswer(request, call, block, path);
        unanswered.delete(id);
        if (block.status === 'running') running.set(id, call);
        else running.delete(id);
      }
    }
    requireAnswers(unanswered, index - 1);
    unanswered = calls;
  }
  if (!resumptionToken(request)) requireAnswers(unanswered, turns.length - 1);
}

function requireAnswers(unanswered: Map<string, Call>, index: number): void {
  if (unanswered.size === 0) return;
  reject(
    `messages.${index}`,
    `\`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${[...unanswered.keys()].join(', ')}. ` +
      'Each `tool_use` block must have a corresponding `tool_result` block in the next message.',
  );
}

function rejectOrphan(id: string, blocksBefore: Block[], path: string): never {
  if (blocksBefore.some((block) => block.type === 'tool_result' && block.tool_use_id === id)) {
    reject(path, `each tool_use must have a single result. Found multiple \`tool_result\` blocks with id: ${id}`);
  }
  rejectUnexpected(path, 'tool_result', id, '`tool_use` block in the previous message');
}

function rejectUnexpected(path: string, type: string, id: string, missing: string): never {
  reject(
    path,
    `unexpected \`tool_use_id\` found in \`${type}\` blocks: ${id}. Each \`${type}\` block must have a corresponding ${missing}.`,
  );
}

function checkAnswer({ tools }: FakeRequest, call: Call, result: Result, path: string): void {
  if (call.toolset_name && result.toolset_name !== call.toolset_name) {
    reject(path, 'must repeat the toolset_name of its call');
  }
  if (isProgrammatic(call) && !isTextOnly(result)) reject(path, 'the result of a programmatic call can hold only text');
  if (result.status === 'running' && (isProgrammatic(call) || !tools?.some(({ type }) => type === 'wait_20261101'))) {
    reject(path, 'status `running` needs a direct call and the `wait_20261101` tool');
  }
}

/** A server tool call without a result gets it in Claude's next reply. Until then, the user may send only tool results. */
function checkServerCalls(turns: Turn[]): void {
  const seenIds = new Set<string>();
  const open = new Map<string, { call: ServerCall; index: number }>();
  for (const [index, { role, blocks }] of turns.entries()) {
    for (const [position, block] of blocks.entries()) {
      if (block.type === 'tool_result') continue;
      if (isServerCall(block)) {
        seenIds.add(block.id);
        open.set(block.id, { call: block, index });
      } else if ('tool_use_id' in block) {
        const { type, tool_use_id: id } = block;
        // A block type that is newer than the SDK may answer a kind of call that is newer too.
        if (!seenIds.has(id) && Object.hasOwn(BLOCKS, type)) {
          const callType = type === 'mcp_tool_result' ? 'mcp_tool_use' : 'server_tool_use';
          rejectUnexpected(`messages.${index}.content.${position}`, type, id, `\`${callType}\` block before it`);
        }
        open.delete(id);
      } else if (role === 'user') {
        for (const { call, index: openedAt } of open.values()) reject(`messages.${openedAt}`, describeUnfinished(call));
      }
    }
  }
}

function describeUnfinished({ type, name, id }: ServerCall): string {
  const [call, family] =
    type === 'mcp_tool_use' ? ['`mcp_tool_use`', 'mcp'] : [`\`${name}\` tool use`, name.replace(/_tool_\w+$/, '')];
  return `${call} with id \`${id}\` was found without a corresponding \`${family}_tool_result\` block`;
}

function checkProgrammaticAnswer(request: FakeRequest, turns: Turn[]): void {
  const { role, blocks } = turns.at(-1)!;
  if (role !== 'user' || !turns.at(-2)?.blocks.some(isProgrammatic)) return;
  if (!request.container) {
    throw new Rejection(
      'container_id is required when there are pending tool uses generated by code execution with tools.',
    );
  }
  if (blocks.some((block) => block.type !== 'tool_result')) {
    reject(`messages.${turns.length - 1}`, 'the answer to a programmatic call can hold only `tool_result` blocks');
  }
}
