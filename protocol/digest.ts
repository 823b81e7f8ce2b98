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
