// How long text takes from the mock to a reader.

/** Text, and when it was written or read. */
export interface Piece {
  text: string;
  at: number;
}

/** Milliseconds on a clock that all the machine's processes share. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** For each written piece, the milliseconds until the reader had all of it. Throws unless it read the same text. */
export function lateness(written: Piece[], read: Piece[]): number[] {
  const [sent, got] = [textOf(written), textOf(read)];
  if (sent !== got) {
    throw new Error(`The reader's text (${got.length} characters) is not what the mock wrote (${sent.length}).`);
  }
  let [owed, next] = [0, 0];
  return written.map(({ text, at }) => {
    for (owed += text.length; owed > 0; next++) owed -= read[next]!.text.length;
    return read[next - 1]!.at - at;
  });
}

function textOf(pieces: Piece[]): string {
  return pieces.map(({ text }) => text).join('');
}
