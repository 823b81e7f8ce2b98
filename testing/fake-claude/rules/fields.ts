import { reject } from '../errors';
import type { FakeRequest } from '../script';
import { BLOCKS, BLOCKS_IN_RESULTS, CUSTOM_TOOL, isObject, MESSAGES, REQUEST, type Shape } from './shapes';
import { isCustomTool } from './tools';

/** The fields that the fake has sent in its replies, by block type. It takes these back even if the SDK lacks them. */
export type SentFields = Map<string, Set<string>>;

export function noteFields(sent: SentFields, blocks: readonly { type: string }[]): void {
  for (const block of blocks) sent.set(block.type, new Set([...(sent.get(block.type) ?? []), ...Object.keys(block)]));
}

/** Checks types and field names. These paths count the messages as they were sent, and name each block's type. */
export function checkShapes(request: FakeRequest, sent: SentFields): void {
  checkFields(request, REQUEST, '');
  if (Array.isArray(request.system)) {
    for (const [index, block] of request.system.entries()) {
      if (block?.type !== 'text') reject(`system.${index}.type`, "Input should be 'text'");
      checkFields(block, BLOCKS.text, `system.${index}.`);
    }
  }
  for (const [index, tool] of (request.tools ?? []).entries()) {
    if (isCustomTool(tool)) checkFields(tool, CUSTOM_TOOL, `tools.${index}.custom.`);
  }
  for (const [index, message] of request.messages.entries()) {
    const { role, content } = message;
    if (!Object.hasOwn(MESSAGES, role))
      reject(`messages.${index}.role`, "Input should be 'user', 'assistant' or 'system'");
    checkFields(message, MESSAGES[role], `messages.${index}.`);
    checkBlocks(content, BLOCKS, `messages.${index}.content`, role === 'assistant' ? sent : undefined);
  }
}

function checkBlocks(content: unknown, shapes: Record<string, Shape | null>, path: string, sent?: SentFields): void {
  if (!Array.isArray(content)) return;
  for (const [index, block] of (content as unknown[]).entries()) {
    if (!isObject(block)) reject(`${path}.${index}`, 'Input should be an object');
    const { type } = block;
    if (typeof type !== 'string') reject(`${path}.${index}.type`, 'Field required');
    if (!Object.hasOwn(shapes, type)) {
      if (sent?.has(type)) continue;
      const tags = Object.keys(shapes).map((tag) => `'${tag}'`);
      reject(
        `${path}.${index}`,
        `Input tag '${type}' found using 'type' does not match any of the expected tags: ${tags.join(', ')}`,
      );
    }
    const shape = shapes[type];
    const prefix = `${path}.${index}.${type}.`;
    if (shape) checkFields(block, shape, prefix, sent?.get(type));
    if (type === 'tool_result') checkBlocks(block.content, BLOCKS_IN_RESULTS, `${prefix}content`);
    if (type === 'search_result') checkBlocks(block.content, { text: BLOCKS.text }, `${prefix}content`);
  }
}

function checkFields(value: object, shape: Shape, prefix: string, alsoKnown?: Set<string>): void {
  for (const field in shape) {
    const problem = shape[field]!((value as Record<string, unknown>)[field]);
    if (problem) reject(prefix + field, problem);
  }
  for (const field in value) {
    if (!Object.hasOwn(shape, field) && !alsoKnown?.has(field))
      reject(prefix + field, 'Extra inputs are not permitted');
  }
}
