import type Anthropic from '@anthropic-ai/sdk';
import type { FakeRequest } from '../script';
import { liveTurns, type Turn } from '../rules/turns';

const CHARS_PER_TOKEN = 4;
const MEDIA_TOKENS = 1600;

/** The tokens that a request read from the prompt cache, and those that it wrote for each lifetime. */
export type CacheUse = Record<'read' | '5m' | '1h', number>;

export function countInput(request: FakeRequest, turns: Turn[]): number {
  const setup = countTokens([request.system, request.tools]);
  return liveTurns(turns).reduce((total, { blocks }) => total + countTokens(blocks), setup);
}

export function estimateUsage(
  inputTokens: number,
  cache: CacheUse,
  output: unknown,
): Partial<Anthropic.Beta.BetaUsage> {
  const written = cache['5m'] + cache['1h'];
  return {
    input_tokens: inputTokens - cache.read - written,
    cache_creation_input_tokens: written,
    cache_read_input_tokens: cache.read,
    cache_creation: { ephemeral_5m_input_tokens: cache['5m'], ephemeral_1h_input_tokens: cache['1h'] },
    output_tokens: Math.max(1, countTokens(output)),
    service_tier: 'standard',
  };
}

export function countTokens(value: unknown): number {
  return Math.ceil(countChars(value) / CHARS_PER_TOKEN);
}

function countChars(value: unknown): number {
  if (typeof value === 'string') return value.length;
  if (value === null || value === undefined) return 0;
  if (typeof value !== 'object') return CHARS_PER_TOKEN;
  if (isMedia(value)) return MEDIA_TOKENS * CHARS_PER_TOKEN;
  let chars = 0;
  for (const key in value) if (key !== 'cache_control') chars += countChars((value as Record<string, unknown>)[key]);
  return chars;
}

function isMedia({ type, source }: { type?: unknown; source?: { type?: unknown } }): boolean {
  if (!source) return false;
  return type === 'image' || (type === 'document' && source.type !== 'text' && source.type !== 'content');
}
