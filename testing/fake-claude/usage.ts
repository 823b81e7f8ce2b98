import type Anthropic from '@anthropic-ai/sdk';
import type { FakeRequest } from './script';
import { liveTurns, type Turn } from './turns';

const CHARS_PER_TOKEN = 4;
const MEDIA_TOKENS = 1600;
/** The API never caches the few tokens that open the reply. */
const UNCACHED_TOKENS = 3;

export interface InputTokens {
  total: number;
  /** The tokens before the last assistant turn, which the previous request already sent. */
  sentBefore: number;
}

export function countInput(request: FakeRequest, turns: Turn[]): InputTokens {
  let total = countTokens([request.system, request.tools]);
  let sentBefore = 0;
  for (const [index, { role, blocks }] of liveTurns(turns).entries()) {
    if (role === 'assistant' && index > 0) sentBefore = total;
    total += countTokens(blocks);
  }
  return { total, sentBefore };
}

export function estimateUsage(
  request: FakeRequest,
  input: InputTokens,
  output: unknown,
): Partial<Anthropic.Beta.BetaUsage> {
  const cache = request.cache_control;
  const read = cache ? input.sentBefore : 0;
  const written = cache ? Math.max(0, input.total - read - UNCACHED_TOKENS) : 0;
  const writtenForAnHour = cache?.ttl === '1h' ? written : 0;
  return {
    input_tokens: input.total - read - written,
    cache_creation_input_tokens: written,
    cache_read_input_tokens: read,
    cache_creation: {
      ephemeral_5m_input_tokens: written - writtenForAnHour,
      ephemeral_1h_input_tokens: writtenForAnHour,
    },
    output_tokens: Math.max(1, countTokens(output)),
    service_tier: 'standard',
  };
}

function countTokens(value: unknown): number {
  return Math.ceil(countChars(value) / CHARS_PER_TOKEN);
}

function countChars(value: unknown): number {
  if (typeof value === 'string') return value.length;
  if (value === null || value === undefined) return 0;
  if (typeof value !== 'object') return CHARS_PER_TOKEN;
  if (isMedia(value)) return MEDIA_TOKENS * CHARS_PER_TOKEN;
  let chars = 0;
  for (const inner of Array.isArray(value) ? value : Object.values(value)) chars += countChars(inner);
  return chars;
}

function isMedia({ type, source }: { type?: unknown; source?: { type?: unknown } }): boolean {
  if (!source) return false;
  return type === 'image' || (type === 'document' && source.type !== 'text' && source.type !== 'content');
}
