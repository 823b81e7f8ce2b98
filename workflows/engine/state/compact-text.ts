// A worker keeps hundreds of workflows in memory, and V8 can make a string cost several times its size. A part cut from
// a string keeps all of that string alive. And one character beyond Latin-1, such as a curly quote beside an image,
// makes every character of the string take two bytes.
const PIECE_CHARS = 16_384;

/** A copy that shares no memory with `text`. V8's JSON parser uses one byte for each character if it can. */
export function copyOf(text: string): string {
  return JSON.parse(JSON.stringify(text)) as string;
}

/** A text that is kept for long. It is in pieces, so that a wide character widens only its own piece. */
export type CompactText = readonly string[];

export function toCompact(text: string): CompactText {
  const length = Math.ceil(text.length / PIECE_CHARS);
  return Array.from({ length }, (_, index) => copyOf(text.slice(index * PIECE_CHARS, (index + 1) * PIECE_CHARS)));
}

/** Unlike `join`, adding strings copies nothing until the result is read. A query reads only the lines in its page. */
export function fromCompact(pieces: CompactText): string {
  return pieces.reduce((text, piece) => text + piece, '');
}
