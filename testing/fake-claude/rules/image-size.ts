/** Enough for the metadata that comes before a JPEG's size in nearly every file. */
const JPEG_HEAD_BASE64 = 128 * 1024;

/** In pixels, from the header of a PNG, GIF or JPEG. Returns 0 if the size is not found, as for any WebP. */
export function longestSide(mediaType: string, base64: string): number {
  const head = Buffer.from(base64.slice(0, mediaType === 'image/jpeg' ? JPEG_HEAD_BASE64 : 32), 'base64');
  if (mediaType === 'image/png' && head.length >= 24) return Math.max(head.readUInt32BE(16), head.readUInt32BE(20));
  if (mediaType === 'image/gif' && head.length >= 10) return Math.max(head.readUInt16LE(6), head.readUInt16LE(8));
  if (mediaType !== 'image/jpeg') return 0;
  for (let at = 2; at + 9 <= head.length && head[at] === 0xff; at += 2 + head.readUInt16BE(at + 2)) {
    const isStartOfFrame = head[at + 1]! >= 0xc0 && head[at + 1]! <= 0xc3;
    if (isStartOfFrame) return Math.max(head.readUInt16BE(at + 5), head.readUInt16BE(at + 7));
  }
  return 0;
}
