import { createHash } from 'node:crypto';
import { reject } from '../errors';
import type { FakeRequest, ScriptedBlock } from '../script';
import { blocksOf, isSummary, liveTurns, type Turn } from './turns';

/** Marks the signatures that the fake made. It cannot verify real ones, so it accepts them. */
const SIGNATURE_PREFIX = 'fake-claude:';
const INVALID_SIGNATURE = 'Invalid `signature` in `thinking` block';

export interface ThinkingBinding {
  /** The paths of the thinking blocks whose signature did not match, if the request asked the API to drop such blocks. */
  dropped: string[];
  /** Signs a reply's thinking block. `content` is the rest of that reply. */
  sign(thinking: string, content: readonly ScriptedBlock[]): string;
}

/** Checks that the system prompt, the tools and the messages before each thinking block are as they were when it was signed. */
export function bindThinking(request: FakeRequest, allTurns: Turn[]): ThinkingBinding {
  const turns = liveTurns(allTurns);
  const signAt = signer(request, turns);
  const dropped: string[] = [];
  for (const [index, { blocks, sentPaths }] of turns.entries()) {
    for (const [position, block] of blocks.entries()) {
      if (block.type === 'thinking' && !block.signature) reject(sentPaths[position]!, INVALID_SIGNATURE);
      if (block.type !== 'thinking' || !block.signature.startsWith(SIGNATURE_PREFIX)) continue;
      if (block.signature === signAt(index, block.thinking)) continue;
      const path = sentPaths[position]!;
      if (!dropsMismatches(request)) {
        reject(
          path,
          `${INVALID_SIGNATURE}. The block is bound to a different conversation. ` +
            'Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".',
        );
      }
      dropped.push(path);
    }
  }
  // A reply that continues a paused turn becomes part of that turn. A reply with a summary replaces all earlier turns.
  const replyIndex = turns.at(-1)?.role === 'assistant' ? turns.length - 1 : turns.length;
  return {
    dropped,
    sign: (thinking, content) =>
      content.some(isSummary) ? signer(request, [])(0, thinking) : signAt(replyIndex, thinking),
  };
}

function dropsMismatches({ thinking }: FakeRequest): boolean {
  return !!thinking && 'block_binding' in thinking && thinking.block_binding?.prefix_mismatch_behavior === 'drop_block';
}

/** Hashes each turn once, and only when a signature needs it. The index must never go down between calls. */
function signer(request: FakeRequest, turns: Turn[]): (turnIndex: number, thinking: string) => string {
  const parts = [
    { role: 'tools', blocks: request.tools ?? [] },
    { role: 'prompt', blocks: blocksOf(request.system) },
    ...turns,
  ];
  const hash = createHash('sha256');
  let hashed = 0;
  return (turnIndex, thinking) => {
    for (; hashed < parts.length - turns.length + turnIndex; hashed++) {
      const { role, blocks } = parts[hashed]!;
      hash.update(JSON.stringify([role, blocks.map(signedFields)]));
    }
    return SIGNATURE_PREFIX + hash.copy().update(thinking).digest('base64');
  };
}

/** A block's fields in a fixed order, without cache markers. */
function signedFields(block: object): unknown[] {
  const isResult = 'type' in block && block.type === 'tool_result';
  return Object.entries(block)
    .filter(([name]) => name !== 'cache_control')
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, value]) => [name, isResult && name === 'content' ? blocksOf(value).map(signedFields) : value]);
}
