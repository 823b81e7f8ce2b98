export interface Tokens {
  input_tokens: number;
  output_tokens: number;
  cache_creation_input_tokens: number;
  cache_read_input_tokens: number;
}

/** Tokens by model. */
export type Usage = Record<string, Tokens>;

/** What a million tokens cost, in any one currency. Cache prices default to `input`. */
export interface Price {
  input: number;
  output: number;
  cacheWrite?: number;
  cacheRead?: number;
}

/** Prices by model. */
export type Prices = Record<string, Price>;

export function addUsage(total: Usage, more: Usage): Usage {
  const sum = { ...total };
  for (const [model, tokens] of Object.entries(more)) {
    const before = sum[model];
    sum[model] = {
      input_tokens: tokens.input_tokens + (before?.input_tokens ?? 0),
      output_tokens: tokens.output_tokens + (before?.output_tokens ?? 0),
      cache_creation_input_tokens: tokens.cache_creation_input_tokens + (before?.cache_creation_input_tokens ?? 0),
      cache_read_input_tokens: tokens.cache_read_input_tokens + (before?.cache_read_input_tokens ?? 0),
    };
  }
  return sum;
}

export function countTokens(usage: Usage): number {
  return Object.values(usage).reduce(
    (sum, t) => sum + t.input_tokens + t.output_tokens + t.cache_creation_input_tokens + t.cache_read_input_tokens,
    0,
  );
}

/** The API may answer an alias with its dated name, so the date is optional in `prices`. */
export function priceOf(model: string, prices: Prices): Price | undefined {
  return prices[model] ?? prices[model.replace(/-\d{8}$/, '')];
}

/** A model with no price, such as a server-side fallback, is charged like the dearest one listed. */
export function costOf(usage: Usage, prices: Prices): number {
  let cost = 0;
  for (const [model, tokens] of Object.entries(usage)) {
    const price = priceOf(model, prices);
    cost += Math.max(0, ...(price ? [price] : Object.values(prices)).map((each) => charge(tokens, each)));
  }
  return cost / 1e6;
}

function charge(tokens: Tokens, { input, output, cacheWrite = input, cacheRead = input }: Price): number {
  return (
    tokens.input_tokens * input +
    tokens.output_tokens * output +
    tokens.cache_creation_input_tokens * cacheWrite +
    tokens.cache_read_input_tokens * cacheRead
  );
}
