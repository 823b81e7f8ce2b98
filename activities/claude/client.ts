/**
 * What the loop needs of an Anthropic client. It is structural, so that Bedrock's, Vertex's and
 * the SDK's ESM build all fit.
 */
export interface ClaudeClient {
  /** The part of the SDK's client that makes requests. */
  beta: { messages: { stream(params: never, options: never): ClaudeStream } };
}

/** Picks the client for one request. `agent` is the agent's name. */
export type ClientFor = (request: {
  /** The conversation's context. Declare its type on your function. */
  // oxlint-disable-next-line typescript/no-explicit-any -- Agents differ in their contexts, so the function states its own.
  context: any;
  /** The agent's name. */
  agent: string;
}) => ClaudeClient | Promise<ClaudeClient>;

export interface ClaudeStream {
  readonly currentMessage: { content: unknown[] } | undefined;
  finalMessage(): Promise<unknown>;
  on(event: never, listener: never): unknown;
}

/** The `defaultHeaders` of one of the SDK's clients, where a gateway's key or a tenant's id may be. */
export function headersOf(client: ClaudeClient): [string, unknown][] {
  const headers = (client as { _options?: { defaultHeaders?: object } })._options?.defaultHeaders ?? {};
  return Symbol.iterator in headers ? [...(headers as Iterable<[string, unknown]>)] : Object.entries(headers);
}

/** Redacts the client's keys from an error message. The SDK's errors can quote a header, and so can a gateway's. */
export function withoutKeys(text: string, client: ClaudeClient): string {
  const { apiKey, authToken } = client as { apiKey?: unknown; authToken?: unknown };
  const inHeaders = headersOf(client).flatMap(([name, value]) =>
    /auth|key|token|secret/i.test(name) ? String(value).replace(/^\w+ /, '') : [],
  );
  const keys = [apiKey, authToken, ...inHeaders].filter(
    (key): key is string => typeof key === 'string' && key.trim().length >= 8,
  );
  // An error from AWS can quote the signed request.
  const unsigned = text.replace(/(x-amz-security-token:)[^\s\\]+/gi, '$1[redacted]');
  return keys.reduce((safe, key) => safe.replaceAll(key.trim(), '[redacted]'), unsigned);
}

/**
 * Whether the client has a token provider. If so, it drops its token after a 401 and fetches a new one for the next
 * request.
 */
export function refreshesTokens(client: ClaudeClient): boolean {
  return Boolean((client as { credentials?: unknown }).credentials);
}
