import type { Tool, ToolSource } from '../../agent/types';
import { untilAborted } from '../runtime/until-aborted';

/** The tools that a source has for this conversation. */
export function listTools(source: ToolSource, context: unknown, signal: AbortSignal): Promise<Tool[]> {
  return untilAborted(signal, () => source.list(signal, context));
}
