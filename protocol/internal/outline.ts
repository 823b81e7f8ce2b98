// A transcript's outline: its lines of JSON, with a reference in place of each text that the reader already has.
// The reader names its texts by their digests. A reference is an index into those, between two tabs, which JSON
// never holds unescaped.

/** A reference to a shorter text would save too little. */
export const MIN_REFERENCED_CHARS = 64;

const UNESCAPED_QUOTE = /"(?<=(?<!\\)(?:\\\\)*")/;
const REFERENCE = /\t(\d+)\t/g;
/** In a workflow's sandbox, looking up a global is too slow to do for each character. */
const { imul } = Math;

/** The text's length and a 64-bit hash. A workflow has no `crypto`. */
export function digestOf(text: string): string {
  let [first, second] = [1, 2];
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    first = imul(first ^ code, 0x9e3779b1);
    first ^= first >>> 15;
    second = imul(second + code, 0x85ebca6b);
    second ^= second >>> 13;
  }
  return [text.length, first >>> 0, second >>> 0].map((part) => part.toString(36)).join('.');
}

/** A text is either a whole line, or what stands between the quotes of one string. */
export function toOutline(lines: string[], known: string[]): string[] {
  const references = new Map(known.map((digest, index) => [digest, `\t${index}\t`]));
  const referenceTo = (text: string): string | undefined =>
    text.length < MIN_REFERENCED_CHARS ? undefined : references.get(digestOf(text));
  return lines.map(
    (line) =>
      referenceTo(line) ??
      line
        .split(UNESCAPED_QUOTE)
        .map((part) => referenceTo(part) ?? part)
        .join('"'),
  );
}

/** `texts` are in the order of the digests that the outline was made with. A line with no reference stays as it is. */
export function fromOutline(lines: string[], texts: string[]): string[] {
  return lines.map((line) => line.replace(REFERENCE, (_, index: string) => texts[Number(index)] as string));
}
