import { Rejection, reject } from './errors';
import { allBlocks, type Turn } from './turns';

const IMAGE_MAGIC = new Map([
  ['image/png', /^89504e470d0a1a0a/],
  ['image/jpeg', /^ffd8ff/],
  ['image/gif', /^474946383[79]61/],
  ['image/webp', /^52494646.{8}57454250/],
]);
const DOCUMENT_MAGIC = new Map([['application/pdf', /^255044462d/]]);
const MAX_IMAGE_BASE64 = 10 * 1024 * 1024;
const HAS_200K_WINDOW = /^claude-\w+-4-5\b/;

/** Reads only the first bytes of each file, and leaves URL and file sources alone. */
export function checkMedia(model: string, turns: Turn[]): void {
  const corrupt: string[] = [];
  const sides: { path: string; pixels: number }[] = [];
  const maxImages = HAS_200K_WINDOW.test(model) ? 100 : 600;
  let images = 0;
  for (const [block, path] of allBlocks(turns)) {
    if (block.type !== 'image' && block.type !== 'document') continue;
    const isImage = block.type === 'image';
    if (isImage && ++images > maxImages) reject(path, `a request can hold at most ${maxImages} images`);
    if (block.source.type !== 'base64') continue;
    const { data, media_type: mediaType } = block.source;
    const magic = (isImage ? IMAGE_MAGIC : DOCUMENT_MAGIC).get(mediaType);
    if (!magic) reject(`${path}.source.media_type`, `${mediaType} is not a supported ${block.type} type`);
    if (isImage && data.length > MAX_IMAGE_BASE64) reject(path, 'the image exceeds 10 MB of base64');
    const head = Buffer.from(data.slice(0, 32), 'base64');
    if (magic.test(head.toString('hex'))) sides.push({ path, pixels: longestSide(mediaType, head) });
    else corrupt.push(path);
  }
  if (corrupt.length > 0) {
    throw new Rejection(`${corrupt[0]}: the file is corrupt, or is not of its media type`, 400, {
      error_code: 'media_processing_failed',
      paths: corrupt,
    });
  }
  const maxSide = images > 20 ? 2000 : 8000;
  const oversized = sides.filter(({ pixels }) => pixels > maxSide).map(({ path }) => path);
  if (oversized.length > 0) {
    throw new Rejection(`${oversized[0]}: a side of the image exceeds ${maxSide} pixels`, 400, {
      error_code: 'image_dimensions_too_large',
      max_side_length_pixels: maxSide,
      paths: oversized,
    });
  }
}

/** Returns 0 for JPEG and WebP, whose size is not in the first bytes of the file. */
function longestSide(mediaType: string, head: Buffer): number {
  if (mediaType === 'image/png' && head.length >= 24) return Math.max(head.readUInt32BE(16), head.readUInt32BE(20));
  if (mediaType === 'image/gif' && head.length >= 10) return Math.max(head.readUInt16LE(6), head.readUInt16LE(8));
  return 0;
}
