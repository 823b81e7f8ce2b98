// Tells a reader which parts cannot have a message's id. It may say that one does when it does not, which costs a read.
import { digestOf } from '../digest';

const FINGERPRINT_CHARS = 4;
const BASE64 = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
const BITS_IN_A_CHAR = 6;
/** With one character for each id, a filter is then wrong about once in 18 times. */
const HASHES = [0, 1, 2, 3];

export function fingerprintOf(id: string): string {
  return digestOf(id).slice(-FINGERPRINT_CHARS);
}

export function hasFingerprint(fingerprints: string, id: string): boolean {
  return split(fingerprints).includes(fingerprintOf(id));
}

/** A Bloom filter, which takes a quarter of their room. */
export function filterOf(fingerprints: string): string {
  const all = split(fingerprints);
  const chars = new Uint8Array(Math.max(all.length, 1));
  for (const [index, bit] of all.flatMap((each) => bitsOf(each, chars.length)))
    chars[index] = (chars[index] ?? 0) | bit;
  return Array.from(chars, (bits) => BASE64[bits]).join('');
}

export function passesFilter(filter: string, id: string): boolean {
  return bitsOf(fingerprintOf(id), filter.length).every(([index, bit]) => BASE64.indexOf(filter.charAt(index)) & bit);
}

function bitsOf(fingerprint: string, chars: number): [index: number, bit: number][] {
  return HASHES.map((hash) => {
    const place =
      Number.parseInt(digestOf(`${hash}${fingerprint}`).split('.')[1] as string, 36) % (chars * BITS_IN_A_CHAR);
    return [Math.floor(place / BITS_IN_A_CHAR), 1 << (place % BITS_IN_A_CHAR)];
  });
}

function split(fingerprints: string): string[] {
  return Array.from({ length: fingerprints.length / FINGERPRINT_CHARS }, (_, index) =>
    fingerprints.slice(index * FINGERPRINT_CHARS, (index + 1) * FINGERPRINT_CHARS),
  );
}
