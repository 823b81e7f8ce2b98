import type Anthropic from '@anthropic-ai/sdk';
import { reject, Rejection } from '../errors';
import type { FakeRequest } from '../script';
import { blocksOf, errorPath, type Located } from './turns';

const MAX_BREAKPOINTS = 4;
const ON_EMPTY_TEXT = 'cache_control cannot be set for empty text blocks';

export function markerOf(part: object): Anthropic.Beta.BetaCacheControlEphemeral | undefined {
  return (part as Pick<FakeRequest, 'cache_control'>).cache_control ?? undefined;
}

export function checkCacheBreakpoints(request: FakeRequest, blocks: Located[]): void {
  let count = 0;
  let sawFiveMinutes = false;

  function check(part: object, prefix: string): void {
    const marker = markerOf(part);
    if (!marker) return;
    count++;
    if (marker.ttl !== '1h') sawFiveMinutes = true;
    else if (sawFiveMinutes) {
      reject(
        `${prefix}cache_control.ttl`,
        "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block. " +
          'Note that blocks are processed in the following order: `tools`, `system`, `messages`.',
      );
    }
  }

  for (const [index, tool] of (request.tools ?? []).entries()) {
    if (markerOf(tool) && 'defer_loading' in tool && tool.defer_loading) {
      throw new Rejection(
        `Tool '${tool.name}' cannot have both defer_loading=true and cache_control set. ` +
          'Tools with defer_loading cannot use prompt caching.',
      );
    }
    check(tool, `tools.${index}.`);
  }
  for (const [index, block] of blocksOf(request.system).entries()) {
    if (markerOf(block) && block.type === 'text' && !block.text) reject(`system.${index}`, ON_EMPTY_TEXT);
    check(block, `system.${index}.`);
  }
  for (const [block, path] of blocks) {
    if (block.type === 'tool_result') checkOneMarker(block, path);
    if (!markerOf(block)) continue;
    if (block.type === 'text' && !block.text) reject(`${errorPath(path)}.text`, ON_EMPTY_TEXT);
    check(block, `${errorPath(path)}.`);
  }
  // The request's own marker is the automatic breakpoint, on the last block.
  check(request, '');
  if (count > MAX_BREAKPOINTS) {
    throw new Rejection(`A maximum of ${MAX_BREAKPOINTS} blocks with cache_control may be provided. Found ${count}.`);
  }
}

/** A tool result can have one marker, on itself or on one of its blocks. */
function checkOneMarker(result: Anthropic.Beta.BetaToolResultBlockParam, path: string): void {
  if (!Array.isArray(result.content)) return;
  const marked = result.content.flatMap((block, index) => (markerOf(block) ? [index] : []));
  if (marked.length <= (markerOf(result) ? 0 : 1)) return;
  reject(
    `${path}.tool_result.content.${marked[0]}.cache_control`,
    'cache_control may not be specified within `tool_result.content`. Instead, place it directly on `tool_result`',
  );
}
