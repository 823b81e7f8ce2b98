// Builds the body of a request from the pinned definition and the transcript.
import type {
  BetaCacheControlEphemeral,
  BetaMessageStreamParams,
} from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { Definition } from './internal/definition';
import { blocksOf, isResult, isThinking, type Block, type Message } from './messages';

const MAX_BREAKPOINTS = 4;

type Marker = BetaCacheControlEphemeral;

/** The parts of a request that vary from step to step. */
export interface Variables {
  messages: Message[];
  maxTokens?: number;
  container?: string;
  resumeToken?: string;
}

export function paramsOf(definition: Definition, variables: Variables): BetaMessageStreamParams {
  const { messages, maxTokens, container, resumeToken } = variables;
  const request = definition.cachePrefix ? withCachedPrefix(definition.request) : definition.request;
  const params = { ...request, messages: withNewestMarkers(request, messages) };
  if (maxTokens !== undefined) params.max_tokens = maxTokens;
  if (container !== undefined) {
    params.container =
      typeof params.container === 'object' && params.container ? { ...params.container, id: container } : container;
  }
  if (resumeToken !== undefined) params.resumption = { type: 'enabled', token: resumeToken };
  return params;
}

function markerOf(holder: unknown): Marker | undefined {
  return (holder as { cache_control?: Marker | null }).cache_control ?? undefined;
}

function prefixMarkers({ tools = [], system }: Definition['request']): Marker[] {
  return [...tools, ...blocksOf(system)].flatMap((holder) => markerOf(holder) ?? []);
}

/** The automatic breakpoint follows the last message. Only one after the system prompt lets conversations share a cache. */
function withCachedPrefix(request: Definition['request']): Definition['request'] {
  const { tools = [], cache_control } = request;
  const system =
    typeof request.system === 'string' ? [{ type: 'text' as const, text: request.system }] : request.system;
  const mark = <T extends object>(list: T[], index: number): T[] =>
    list.with(index, { ...(list[index] as T), cache_control });
  if (prefixMarkers(request).length > 0) return request;
  if (system?.length) return { ...request, system: mark(system, system.length - 1) };
  // A deferred tool is not part of the prefix.
  const last = tools.findLastIndex((tool) => !('defer_loading' in tool && tool.defer_loading));
  return last < 0 ? request : { ...request, tools: mark(tools, last) };
}

/**
 * Messages and tools' results can bring markers of their own, and these pile up. The newest get the breakpoints that
 * the agent leaves free. One-hour markers must precede five-minute ones, so all take the lifetime of the one before.
 */
function withNewestMarkers(request: Definition['request'], messages: Message[]): Message[] {
  const ownMarker = (block: Block): Marker | undefined =>
    markerOf(block) ?? (isResult(block) ? blocksOf(block.content).map(markerOf).findLast(Boolean) : undefined);
  const hasMarker = ({ content }: Message): boolean => typeof content !== 'string' && content.some(ownMarker);
  if (!messages.some(hasMarker)) return messages;

  const fixed = [...prefixMarkers(request), ...(request.cache_control ? [request.cache_control] : [])];
  const marked = messages.flatMap(({ content }) =>
    blocksOf(content).filter((block) => ownMarker(block) && !isThinking(block)),
  );
  const kept = marked.slice(Math.max(marked.length - (MAX_BREAKPOINTS - fixed.length), 0));
  const cache_control = fixed.at(-1) ?? (kept[0] && ownMarker(kept[0]));
  const unmarked = <T extends object>(holder: T): T => ({ ...holder, cache_control: undefined });
  const remark = (block: Block): Block => {
    if (!ownMarker(block)) return block;
    // The API takes a marker on a result, and not inside one.
    const inner = isResult(block) && Array.isArray(block.content) ? { content: block.content.map(unmarked) } : {};
    return { ...block, ...inner, cache_control: kept.includes(block) ? cache_control : undefined } as Block;
  };
  return messages.map((message) =>
    hasMarker(message) ? { ...message, content: blocksOf(message.content).map(remark) } : message,
  );
}
