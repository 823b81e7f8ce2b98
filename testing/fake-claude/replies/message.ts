import { randomUUID } from 'node:crypto';
import type Anthropic from '@anthropic-ai/sdk';
import { useCache } from './prompt-cache';
import type { Accepted } from '../rules/request';
import { notePause } from '../rules/resumption';
import type { Reply, ScriptedBlock } from '../script';
import { noteFields } from '../rules/fields';
import { estimateUsage } from './usage';

export interface Message {
  content: ScriptedBlock[];
  usage: Partial<Anthropic.Beta.BetaUsage>;
  [field: string]: unknown;
}

export function newId(prefix: string): string {
  return `${prefix}_${randomUUID().replaceAll('-', '')}`;
}

/** A block without the fields that only tell the fake how to stream it. */
export function asSent(block: ScriptedBlock): ScriptedBlock {
  if (!('inputJson' in block) && !('leaveOpen' in block)) return block;
  const { inputJson, leaveOpen: _, ...sent } = block;
  return inputJson === undefined ? sent : { input: {}, ...sent };
}

/** Completes a scripted reply with what depends on the request: ids, a signature and usage. The server remembers it. */
export function buildMessage(reply: Omit<Reply, 'kind'>, accepted: Accepted): Message {
  const { request, turns, inputTokens, thinking, memory } = accepted;
  const content = reply.content.map((block): ScriptedBlock =>
    block.type === 'tool_use' ? { ...block, id: block.id ?? newId('toolu') } : block,
  );
  if (reply.text !== undefined) content.unshift({ type: 'text', text: reply.text });
  if (reply.thinking !== undefined) {
    content.unshift({ type: 'thinking', thinking: reply.thinking, signature: thinking.sign(reply.thinking, content) });
  }
  const { stopReason = content.some((block) => block.type === 'tool_use') ? 'tool_use' : 'end_turn' } = reply;
  const drops = thinking.dropped.map((path) => ({ type: 'thinking_dropped', path, reason: 'prefix_binding_mismatch' }));
  const cacheUse = useCache(memory.cache, request, turns, inputTokens);
  const sent = content.map(asSent);
  noteFields(memory.sentFields, sent);
  notePause(memory.pauses, turns, sent, reply.message?.stop_details);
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
    usage: { ...estimateUsage(inputTokens, cacheUse, content), ...reply.usage },
    ...(drops.length > 0 && { input_transformations: drops }),
    ...reply.message,
  };
}
