// Converts an MCP result into content for Claude.
import type { ResultContent } from '../../protocol/messages';
import type { CallResult, Part, Resource } from './wire';

type ResultPart = Exclude<ResultContent, string>[number];

const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'] as const;

export function toContent({ content, structuredContent }: CallResult): ResultContent {
  const blocks = content.flatMap(toBlocks);
  if (addsInformation(structuredContent, content)) blocks.push(text(JSON.stringify(structuredContent)));
  return blocks.length > 0 ? blocks : '';
}

function toBlocks(part: Part): ResultPart[] {
  switch (part.type) {
    case 'text':
      return [text(part.text)];
    case 'resource':
      return [text(`[Resource ${part.resource.uri}]`), fromResource(part.resource)];
    case 'resource_link':
      return [text(`[Link to ${part.name}: ${part.uri}]${part.description ? ` ${part.description}` : ''}`)];
    default:
      return [fromBase64(part.data, part.mimeType)];
  }
}

function fromResource(resource: Resource): ResultPart {
  return 'text' in resource ? text(resource.text) : fromBase64(resource.blob, resource.mimeType);
}

function fromBase64(data: string, mimeType = 'application/octet-stream'): ResultPart {
  const image = IMAGE_TYPES.find((type) => type === mimeType);
  if (image) return { type: 'image', source: { type: 'base64', media_type: image, data } };
  if (mimeType === 'application/pdf')
    return { type: 'document', source: { type: 'base64', media_type: mimeType, data } };
  if (/^(text\/|application\/json\b)/.test(mimeType)) return text(Buffer.from(data, 'base64').toString());
  return text(`[${Buffer.byteLength(data, 'base64')} bytes of ${mimeType}, which cannot be shown]`);
}

function text(value: string): ResultPart {
  return { type: 'text', text: value };
}

/**
 * Most servers repeat their content as structured content, whole images included. We send the structured copy only if
 * it holds something new, so that the same data is not billed twice.
 */
function addsInformation(structured: unknown, content: Part[]): boolean {
  if (structured === undefined) return false;
  if (content.length === 0) return true;
  const known = new Set(leavesOf([content, content.map((part) => (part.type === 'text' ? asJson(part.text) : []))]));
  return leavesOf(structured).some((leaf) => !known.has(leaf));
}

function leavesOf(value: unknown): unknown[] {
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(leavesOf) : [value];
}

function asJson(source: string): unknown {
  try {
    return JSON.parse(source);
  } catch {
    return source;
  }
}
