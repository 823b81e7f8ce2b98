// Turns a user's bytes into text. An encoding is never guessed, since a wrong guess garbles the text in silence.
import { formatBytes } from '../protocol/limits';

/**
 * Reads the encoding that a byte order mark names, or else `charset`. Returns nothing if the bytes are not such text.
 * Throws a `RangeError` if the charset is unknown.
 */
export async function decodeText(bytes: Uint8Array, charset = 'utf-8'): Promise<string | undefined> {
  // Node's own decoder reads Windows-1252 as Latin-1, which has no "€".
  const { getBOMEncoding, TextDecoder } = await import('@exodus/bytes/encoding.js');
  const decoder = new TextDecoder(getBOMEncoding(bytes) ?? charset, { fatal: true });
  try {
    const text = decoder.decode(bytes);
    // UTF-16 with no mark can pass for UTF-8, and any file can pass for Windows-1252. NULs give them away.
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}

/** Reads a file or a pipe to its end. An error begins with `what`. */
export async function readText(stream: AsyncIterable<Buffer>, what: string, maxBytes = Infinity): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new Error(`${what} is larger than the limit of ${formatBytes(maxBytes)}.`);
    chunks.push(chunk);
  }
  const text = await decodeText(Buffer.concat(chunks));
  if (text === undefined) throw new Error(`${what} is not UTF-8 text. Save it as UTF-8.`);
  return text;
}
