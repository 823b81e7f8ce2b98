import { Rejection, reject } from './errors';
import { checkMedia } from './media-rules';
import { checkMessages, checkText } from './message-rules';
import type { FakeRequest } from './script';
import { bindThinking, type ThinkingBinding } from './thinking';
import { checkTools } from './tool-rules';
import { allBlocks, blocksOf, mergeTurns, type Turn } from './turns';
import { countInput, type InputTokens } from './usage';

const MAX_CACHE_BREAKPOINTS = 4;
const MIN_THINKING_BUDGET = 1024;

/** What a reply needs to know about a request that passed the rules. */
export interface Accepted {
  request: FakeRequest;
  input: InputTokens;
  thinking: ThinkingBinding;
}

/** Throws a `Rejection` where the real API would reject the request. Takes time in proportion to its size. */
export function accept(request: FakeRequest, contextWindow: number): Accepted {
  if (!isWellFormed(request))
    throw new Rejection('The request body is not valid JSON: a string holds a lone surrogate.');
  checkParameters(request);
  checkTools(request);
  const turns = mergeTurns(request.messages);
  checkMessages(request, turns);
  checkCacheBreakpoints(request, turns);
  checkMedia(request.model, turns);
  const input = countInput(request, turns);
  if (input.total > contextWindow)
    throw new Rejection(`prompt is too long: ${input.total} tokens > ${contextWindow} maximum`);
  return { request, input, thinking: bindThinking(request, turns) };
}

function isWellFormed(value: unknown): boolean {
  if (typeof value === 'string') return value.isWellFormed();
  if (typeof value !== 'object' || value === null) return true;
  if (Array.isArray(value)) return value.every(isWellFormed);
  return Object.entries(value).every(([key, inner]) => key.isWellFormed() && isWellFormed(inner));
}

function checkParameters(request: FakeRequest): void {
  const { model, max_tokens: maxTokens, thinking, system } = request;
  if (typeof model !== 'string') reject('model', 'is required');
  if (!model.startsWith('claude-')) throw new Rejection(`model: ${model}`, 404);
  if (!Number.isInteger(maxTokens) || maxTokens < 0) reject('max_tokens', 'must be a whole number of tokens');
  for (const name of ['temperature', 'top_p', 'top_k']) {
    if (name in request) reject(name, 'is not supported in this API version');
  }
  if (
    thinking?.type === 'enabled' &&
    !(thinking.budget_tokens >= MIN_THINKING_BUDGET && thinking.budget_tokens < maxTokens)
  ) {
    reject('thinking.budget_tokens', `must be at least ${MIN_THINKING_BUDGET} and below max_tokens`);
  }
  if (Array.isArray(system)) system.forEach((block, index) => checkText(block, `system.${index}`));
}

function checkCacheBreakpoints(request: FakeRequest, turns: Turn[]): void {
  const isMarked = (part: object): boolean => 'cache_control' in part && Boolean(part.cache_control);
  let count = [request, ...(request.tools ?? []), ...blocksOf(request.system)].filter(isMarked).length;
  for (const [block] of allBlocks(turns)) if (isMarked(block)) count++;
  if (count > MAX_CACHE_BREAKPOINTS) {
    reject(
      'cache_control',
      `at most ${MAX_CACHE_BREAKPOINTS} breakpoints are allowed, the automatic one included; found ${count}`,
    );
  }
}
