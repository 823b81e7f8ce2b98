// How values larger than one Temporal payload travel: into a workflow as signalled pages, and out
// of it as queried pages.
import { byteLength, jsonBytes } from './limits';
import type { HistoryPosition } from './sdk/late-query';

/** At most 1.2 MB once encoded, which leaves a codec room under Temporal's 2 MB. */
export const PAGE_CHARS = 400_000;
/** A page of plain ASCII can be longer. Fewer pages help most with a closed run, which Temporal replays for each. */
const PLAIN_PAGE_CHARS = 1_000_000;
/** A larger value travels in pages. Sixteen parallel values of this size still fit one 4 MB gRPC message. */
export const MAX_INLINE_BYTES = 200_000;

/** Starts the key of each upload from an activity. Any that is left over when its step ends is deleted. */
export const ACTIVITY_KEY_PREFIX = 'activity-';

/** A value, or the key under which its pages were signalled. */
export type Parcel<T> = { value: T } | { key: string };

export interface Page {
  key: string;
  /** The size of the whole value, in characters and in bytes. */
  size: number;
  bytes: number;
  offset: number;
  text: string;
  /** Set when the value is a tool's result: the call's key. Results count against their step's allowance. */
  call?: string;
}

/** The first `length` characters, or one fewer where that would split a surrogate pair. */
export function cutText(text: string, length: number): string {
  if (text.length <= length) return text;
  return text.slice(0, (text.codePointAt(length - 1) ?? 0) > 0xffff ? length - 1 : length);
}

/** `key` must be unique to the sender and its attempt, so that pages of two attempts never mix. */
export function pack<T>(value: T, key: string): { parcel: Parcel<T>; pages: Page[] } {
  const json = JSON.stringify(value);
  const bytes = byteLength(json);
  if (bytes <= MAX_INLINE_BYTES) return { parcel: { value }, pages: [] };
  const pages: Page[] = [];
  for (let offset = 0; offset < json.length;) {
    const text = cutText(json.slice(offset), PAGE_CHARS);
    pages.push({ key, size: json.length, bytes, offset, text });
    offset += text.length;
  }
  return { parcel: { key }, pages };
}

type Version = number | string;

/** `size` is that of the whole view. While `version` stays the same, a view only grows at its end. */
export interface ViewPage {
  text: string;
  size: number;
  version: Version;
  /** The start of the last workflow task before this page. Only the `turn` view says it. */
  at?: HistoryPosition;
}

/** One page of the text that the lines would make, each ended by a newline. It never builds that whole text. */
export function pageOfLines(lines: readonly string[], offset: number, version: Version): ViewPage {
  let text = '';
  let size = 0;
  for (const line of lines) {
    const start = Math.max(offset - size, 0);
    size += line.length + 1;
    if (size > offset && text.length <= PLAIN_PAGE_CHARS)
      text += `${line.slice(start, start + PLAIN_PAGE_CHARS + 1)}\n`;
  }
  text = cutText(text, PLAIN_PAGE_CHARS);
  return { text: jsonBytes(text) <= 3 * PAGE_CHARS ? text : cutText(text, PAGE_CHARS), size, version };
}

export interface Lines {
  lines: string[];
  version: Version;
}

/** Reads a view as it stood at its first page, and starts again if it is rewritten meanwhile. */
export async function readLines(readPage: (offset: number) => Promise<ViewPage>): Promise<Lines> {
  const first = await readPage(0);
  let text = first.text;
  while (text.length < first.size) {
    const page = await readPage(text.length);
    if (page.version !== first.version || page.text === '') return readLines(readPage);
    text += page.text;
  }
  return { lines: text.slice(0, first.size).split('\n').slice(0, -1), version: first.version };
}

export function parseLines<T>({ lines }: Pick<Lines, 'lines'>): T[] {
  return lines.map((line) => JSON.parse(line) as T);
}
