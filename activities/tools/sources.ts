import type { Tool, ToolSource } from '../../agent/types';
import { untilAborted } from '../../protocol/until-aborted';
import { conversationId } from '../runtime/workflow-access';
import { ownerKey } from './owner-key';

/** The tools that a source has for this conversation. With `fresh`, they do not come from its cache. */
export function listTools(source: ToolSource, context: unknown, signal: AbortSignal, fresh = false): Promise<Tool[]> {
  return untilAborted(signal, () => source.list({ context, whose: ownerKey, conversationId: conversationId(), fresh }));
}
