// Turns the SDK's message into the reply that the workflow records. Blocks stay as Claude wrote them, except where the
// API would reject them in the next request.
import type { BetaMessage } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { Reply } from '../../protocol/internal/activities';
import {
  blocksOf,
  canonicalJson,
  isBlankText,
  isCall,
  isThinking,
  wellFormed,
  type Block,
  type Message,
} from '../../protocol/messages';
import { addUsage, countTokens, type Tokens, type Usage } from '../../protocol/usage';

const COMPLETE = new Set<string | null>(['end_turn', 'tool_use', 'pause_turn', 'compaction', 'stop_sequence']);

export function readReply(message: BetaMessage, earlier: Message[]): Omit<Reply, 'mark'> {
  const { stop_reason: stopReason, stop_details: details, container } = message;
  const resumption = details && 'resumption' in details && details.type !== 'refusal' ? details.resumption : undefined;
  const resumeToken = resumption?.type === 'available' ? resumption.token : undefined;
  const blocks = message.content as Block[];
  const content =
    COMPLETE.has(stopReason) || resumeToken !== undefined ? sendable(blocks, stopReason, earlier) : outline(blocks);
  return {
    type: 'reply',
    content,
    stopReason,
    usage: usageOf(message),
    contextTokens: contextTokensOf(message),
    refusal: details?.type === 'refusal' ? (details.category ?? undefined) : undefined,
    container: container ? { id: container.id, expiresAt: container.expires_at } : undefined,
    resumeToken,
  };
}

function sendable(blocks: Block[], stopReason: string | null, earlier: Message[]): Block[] {
  // A stop sequence can fall inside a call.
  const kept = wellFormed(
    blocks.filter((block) => !isBlankText(block) && !(stopReason === 'stop_sequence' && isCall(block))),
  );
  // The API rejects a message that ends in thinking. We can drop that thinking, since no later block depends on it yet.
  const content = kept.slice(0, kept.findLastIndex((block) => !isThinking(block)) + 1);
  return content.some(isCall) ? withDistinctCalls(content, earlier) : content;
}

/**
 * Keeps only the text and the call names of a cut-off reply, which is enough for the workflow to decide what to do.
 * Inputs are left out, because reading a half-written one may throw.
 */
function outline(blocks: Block[]): Block[] {
  return blocks.flatMap((block): Block[] => {
    if (isCall(block)) return [{ type: 'tool_use', id: block.id, name: block.name, input: {} }];
    return block.type === 'text' ? [{ type: 'text', text: block.text.toWellFormed() }] : [];
  });
}

/**
 * Some gateways repeat a call or reuse an id. We drop an exact repeat, and give a new id to a different call that
 * reuses one.
 */
function withDistinctCalls(content: Block[], earlier: Message[]): Block[] {
  const taken = new Set(
    earlier.flatMap((message) =>
      blocksOf(message.content)
        .filter(isCall)
        .map(({ id }) => id),
    ),
  );
  const seen = new Set<string>();
  return content.flatMap((block): Block[] => {
    if (!isCall(block)) return [block];
    const identity = canonicalJson([block.id, block.name, block.input]);
    if (seen.has(identity)) return [];
    seen.add(identity);
    let id = block.id;
    for (let copy = 2; taken.has(id); copy++) id = `${block.id}_${copy}`;
    taken.add(id);
    return [{ ...block, id }];
  });
}

type Counts = { [Kind in keyof Tokens]?: number | null } & { model?: string | null };

/** Compactions and advisors are counted only in `iterations`. */
export function usageOf({ model, usage }: BetaMessage): Usage {
  const parts: Counts[] = usage.iterations?.length ? usage.iterations : [usage];
  return parts.reduce<Usage>((total, part) => addUsage(total, { [part.model ?? model]: tokensOf(part) }), {});
}

function contextTokensOf({ content, usage }: BetaMessage): number | undefined {
  const last = usage.iterations?.findLast(({ type }) => type === 'message');
  // Without iterations, each round of a server tool counts the whole prompt again.
  if (!last && content.some((block) => 'tool_use_id' in block)) return undefined;
  return countTokens({ all: tokensOf(last ?? usage) });
}

function tokensOf(counts: Counts): Tokens {
  return {
    input_tokens: counts.input_tokens ?? 0,
    output_tokens: counts.output_tokens ?? 0,
    cache_creation_input_tokens: counts.cache_creation_input_tokens ?? 0,
    cache_read_input_tokens: counts.cache_read_input_tokens ?? 0,
  };
}
