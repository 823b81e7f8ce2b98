// Reads token counts from the API's messages. A gateway may leave any of them out.
import type { BetaMessage, BetaUsage } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { addUsage, BATCH_SUFFIX, countTokens, type Tokens, type Usage } from '../../protocol/usage';

type Counts = Partial<Pick<BetaUsage, keyof Tokens & keyof BetaUsage> & Pick<BetaUsage, 'cache_creation'>> & {
  model?: string | null;
};

/** Compactions, advisors and fallbacks are counted only in `iterations`. Searches are counted only outside them. */
export function usageOf({ model, usage }: Pick<BetaMessage, 'model'> & { usage?: Partial<BetaUsage> }): Usage {
  const parts: Counts[] = usage?.iterations?.length ? usage.iterations : [usage ?? {}];
  const suffix = usage?.service_tier === 'batch' ? BATCH_SUFFIX : '';
  const total = parts.reduce<Usage>(
    (sum, part) => addUsage(sum, { [(part.model ?? model) + suffix]: tokensOf(part) }),
    {},
  );
  const searches = usage?.server_tool_use?.web_search_requests;
  return searches ? addUsage(total, { [model + suffix]: { ...tokensOf({}), web_search_requests: searches } }) : total;
}

export function contextTokensOf({ content, usage }: BetaMessage): number | undefined {
  const last = usage.iterations?.findLast(({ type }) => type === 'message' || type === 'fallback_message');
  // Without iterations, each round of a server tool counts the whole prompt again.
  if (!last && content.some((block) => 'tool_use_id' in block)) return undefined;
  return countTokens({ all: tokensOf(last ?? usage) });
}

function tokensOf(counts: Counts): Tokens {
  const cachedForAnHour = counts.cache_creation?.ephemeral_1h_input_tokens;
  return {
    input_tokens: counts.input_tokens ?? 0,
    output_tokens: counts.output_tokens ?? 0,
    cache_creation_input_tokens: counts.cache_creation_input_tokens ?? 0,
    cache_read_input_tokens: counts.cache_read_input_tokens ?? 0,
    ...(cachedForAnHour ? { cache_creation_1h_input_tokens: cachedForAnHour } : {}),
  };
}
