// A user's message, from the page's parts to Claude's blocks and back.
import type { Content } from '../client';
import { checkMessage } from '../protocol/input-checks';
import { blocksOf, isBlankText, type Block } from '../protocol/messages';
import { HttpError } from './errors';
import type { Part } from './ui-messages';

const IMAGE_TYPES = ['image/jpeg', 'image/png', 'image/gif', 'image/webp'];
const PDF = 'application/pdf';

/** Checks all that `send` would, because an edit has dropped the old message by the time that the new one is sent. */
export function contentOf(parts: Part[]): Content {
  const blocks = parts.flatMap(toBlocks).filter((block) => !isBlankText(block));
  const content = blocks.length === 1 && blocks[0]?.type === 'text' ? blocks[0].text : blocks;
  const problem = checkMessage(content);
  if (problem) throw new HttpError(problem.code === 'too_large' ? 413 : 400, problem.message);
  return content;
}

function toBlocks(part: Part): Block[] {
  if (part.type.startsWith('data-')) return [];
  if (part.type === 'text' && typeof part.text === 'string') return [{ type: 'text', text: part.text }];
  if (part.type === 'file' && typeof part.url === 'string' && typeof part.mediaType === 'string')
    return [fileBlock(part)];
  throw new HttpError(400, 'A message can hold only text and files.');
}

function fileBlock({ url, mediaType, filename }: Extract<Part, { type: 'file' }>): Block {
  const header = /^data:[^,]{0,200};base64,/.exec(url)?.[0];
  const data = header && url.slice(header.length);
  if (data ? /[^A-Za-z0-9+/=]/.test(data) : !url.startsWith('https://'))
    throw new HttpError(400, 'A file needs an https URL, or a data URL in base64.');
  const source = data ? { type: 'base64', media_type: mediaType, data } : { type: 'url', url };
  const title = typeof filename === 'string' && filename !== '' ? filename.slice(0, 255) : undefined;
  // The history cannot tell which kind of image a URL has, and a page posts that back when it regenerates.
  if (IMAGE_TYPES.includes(mediaType) || (!data && mediaType === 'image/*')) return { type: 'image', source } as Block;
  if (mediaType === PDF) return { type: 'document', source, title } as Block;
  if (!data || !mediaType.startsWith('text/'))
    throw new HttpError(415, 'A file must be a JPEG, PNG, GIF or WebP image, a PDF, or uploaded text.');
  const text = Buffer.from(data, 'base64').toString();
  return { type: 'document', source: { type: 'text', media_type: 'text/plain', data: text }, title };
}

export function partsOf(content: Content): Part[] {
  return blocksOf(content).flatMap((block): Part[] => {
    if (block.type === 'text') return isBlankText(block) ? [] : [{ type: 'text', text: block.text }];
    if (block.type !== 'image' && block.type !== 'document') return [];
    const { source } = block;
    const file = { type: 'file', filename: (block.type === 'document' && block.title) || undefined } as const;
    if (source.type === 'url')
      return [{ ...file, mediaType: block.type === 'image' ? 'image/*' : PDF, url: source.url }];
    if (source.type !== 'base64' && source.type !== 'text') return [];
    const data = source.type === 'text' ? Buffer.from(source.data).toString('base64') : source.data;
    return [{ ...file, mediaType: source.media_type, url: `data:${source.media_type};base64,${data}` }];
  });
}
