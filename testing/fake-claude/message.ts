import { randomUUID } from 'node:crypto';
import type Anthropic from '@anthropic-ai/sdk';
import type { Accepted } from './request-rules';
import type { Reply, ScriptedBlock } from './script';
import { estimateUsage } from './usage';

export interface Message {
  content: ScriptedBlock[];
  usage: Partial<Anthropic.Beta.BetaUsage>;
  [field: string]: unknown;
}

export function newId(prefix: string): string {
  return `${prefix}_${randomUUID().replaceAll('-', '')}`;
}

/** Completes a scripted reply with what depends on the request: ids, a signature and usage. */
export function buildMessage(reply: Omit<Reply, 'kind'>, { request, input, thinking }: Accepted): Message {
  const content = reply.content.map((block): ScriptedBlock =>
    block.type === 'tool_use' ? { ...block, id: block.id ?? newId('toolu') } : block,
  );
  if (reply.text !== undefined) content.unshift({ type: 'text', text: reply.text });
  if (reply.thinking !== undefined) {
    content.unshift({ type: 'thinking', thinking: reply.thinking, signature: thinking.sign(reply.thinking, content) });
  }
  const { stopReason = content.some((block) => block.type === 'tool_use') ? 'tool_use' : 'end_turn' } = reply;
  const drops = thinking.dropped.map((path) => ({ type: 'thinking_dropped', path, reason: 'prefix_binding_mismatch' }));
  return {
    id: newId('msg'),
    type: 'message',
    role: 'assistant',
    model: reply.model ?? request.model,
    content,
    container: null,
    stop_reason: stopReason,
    stop_sequence: null,
    stop_details: null,
    usage: { ...estimateUsage(request, input, content), ...reply.usage },
    ...(drops.length > 0 && { input_transformations: drops }),
    ...reply.message,
  };
}
