import { reject, Rejection } from '../errors';
import { longestSide } from './image-size';
import { limitsOf } from './models';
import { errorPath, type Located } from './turns';

const IMAGE_MAGIC = new Map([
  ['image/jpeg', /^ffd8ff/],
  ['image/png', /^89504e470d0a1a0a/],
  ['image/gif', /^474946383[79]61/],
  ['image/webp', /^52494646.{8}57454250/],
]);
const DOCUMENT_MAGIC = new Map([['application/pdf', /^255044462d/]]);
const MEDIA_TYPES = {
  image: "'image/jpeg', 'image/png', 'image/gif' or 'image/webp'",
  document: "'application/pdf'",
};
const MAX_IMAGE_BASE64 = 10 * 1024 * 1024;

/** Never fetches a URL or file source: such an image counts as one image, and such a document as one page. */
export function checkMedia(model: string, blocks: Located[]): void {
  const { maxMedia } = limitsOf(model);
  const corrupt: string[] = [];
  const sides: { path: string; pixels: number }[] = [];
  let images = 0;
  let pages = 0;
  for (const [block, path] of blocks) {
    if (block.type !== 'image' && block.type !== 'document') continue;
    const { type, source } = block;
    if (type === 'image') images++;
    else if (source.type === 'url' || source.type === 'file') pages++;
    if (source.type !== 'base64') continue;

    const { data, media_type: mediaType } = source;
    const sourcePath = `${errorPath(path)}.${type}.source.base64`;
    const magic = (type === 'image' ? IMAGE_MAGIC : DOCUMENT_MAGIC).get(mediaType);
    if (!magic) reject(`${sourcePath}.media_type`, `Input should be ${MEDIA_TYPES[type]}`);
    if (type === 'image' && data.length > MAX_IMAGE_BASE64) {
      reject(sourcePath, `image exceeds 10 MB maximum: ${data.length} bytes > ${MAX_IMAGE_BASE64} bytes`);
    }
    if (!magic.test(Buffer.from(data.slice(0, 16), 'base64').toString('hex'))) corrupt.push(path);
    else if (type === 'image') sides.push({ path, pixels: longestSide(mediaType, data) });
    else {
      const count = countPages(data);
      if (count > maxMedia) {
        reject(`${errorPath(path)}.pdf.source.base64.data`, `A maximum of ${maxMedia} PDF pages may be provided.`);
      }
      pages += count;
    }
  }
  if (pages + images > maxMedia) {
    throw new Rejection(`Too much media: ${pages} document pages + ${images} images > ${maxMedia}`);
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

/** A PDF that compresses its page objects counts as one page. */
function countPages(base64: string): number {
  const text = Buffer.from(base64, 'base64').toString('latin1');
  return text.match(/\/Type\s*\/Page\b/g)?.length ?? 1;
}
