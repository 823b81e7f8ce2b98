// Picks the Anthropic client for a request, which may depend on the tenant.
import { createHash, randomUUID } from 'node:crypto';
import { isDecline } from '../../agent/decline';
import type { Blocked, ClaudeRequest, Failed } from '../../protocol/internal/activities';
import { DEFAULT_BLOCKED_FOR_MS } from '../../protocol/limits';
import { contextOf, parseContext, UPGRADE_CONTEXT } from '../hooks/context';
import { declined } from '../hooks/guard';
import type { WorkerState } from '../runtime/worker-state';
import { runUserCode } from '../tools/user-code';
import { headersOf, type ClaudeClient } from './client';

const TIMEOUT_MS = 30_000;
const identities = new WeakMap<ClaudeClient, string>();

export interface Chosen {
  type: 'chosen';
  client: ClaudeClient;
  /** The same for clients that share a rate limit, as far as we can tell. */
  account: string;
}

export async function chooseClient(
  { agents, claude, clientFor }: WorkerState,
  request: ClaudeRequest,
  signal: AbortSignal,
): Promise<Chosen | Blocked | Failed> {
  if (!clientFor) return { type: 'chosen', client: claude(), account: '' };
  const agent = agents.get(request.agent);
  const limitMs = agent?.limits.blockedForMs ?? DEFAULT_BLOCKED_FOR_MS;
  const blocked = (reason: string): Blocked => ({ type: 'blocked', reason, limitMs });
  const context = await parseContext(agent, await contextOf(request));
  if ('error' in context) return blocked(`${context.error}. ${UPGRADE_CONTEXT}`);
  try {
    const choose = (): unknown => clientFor({ context: context.value, agent: request.agent });
    const client = (await runUserCode('anthropic', choose, { signal, timeoutMs: TIMEOUT_MS })) as
      ClaudeClient | undefined;
    if (typeof client?.beta?.messages?.stream !== 'function')
      return blocked("The worker's anthropic function returned no Anthropic client for this conversation.");
    return { type: 'chosen', client, account: accountOf(client) };
  } catch (error) {
    signal.throwIfAborted();
    if (isDecline(error)) return declined(error);
    return blocked("The worker's anthropic function threw or timed out. Its error is left out, as it may hold a key.");
  }
}

/** The function may make a new client for each request, so one that has a key is known by that and its headers. */
export function accountOf(client: ClaudeClient): string {
  const { baseURL, apiKey, authToken } = client as { baseURL?: unknown; apiKey?: unknown; authToken?: unknown };
  if ([apiKey, authToken].some((key) => typeof key === 'string'))
    return createHash('sha256')
      .update(JSON.stringify([baseURL, apiKey, authToken, headersOf(client)]))
      .digest('base64');
  if (!identities.has(client)) identities.set(client, randomUUID());
  return identities.get(client) as string;
}
