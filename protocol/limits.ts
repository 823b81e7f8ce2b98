const MB = 2 ** 20;

/** One message, reply or result as JSON. About 8 MB, enough for a 6 MB file in base64. */
export const MAX_MESSAGE_BYTES = 8 * MB + 64 * 1024;
export const MAX_TRANSCRIPT_BYTES = 24 * MB;
/** Context is recorded with every tool call, so it is for ids, not documents. */
export const MAX_CONTEXT_BYTES = 32 * 1024;
export const MAX_QUEUED_MESSAGES = 1000;
export const MAX_QUEUED_BYTES = 12 * MB;
/** Temporal terminates a run at 50 MB. Uploads stop, and a rollover starts, well before. */
export const MAX_HISTORY_BYTES = 40 * MB;
/** How much a run's history grows before it continues as new. */
export const DEFAULT_ROLLOVER = { events: 4000, bytes: 4 * MB };
export const DEFAULT_BLOCKED_FOR_MS = 24 * 60 * 60_000;
export const DEFAULT_HEARTBEAT_TIMEOUT_MS = 10_000;
/** A request to Claude sends a heartbeat at least this often by default, and so hears of a stop within this time. */
export const REQUEST_KEEP_ALIVE_MS = 4000;
/** New text or progress gets a heartbeat this often by default, while someone may watch and no channel works. */
export const HEARTBEAT_NEWS_MS = 1000;
/** One value of `call.progress`, as JSON. */
export const MAX_PROGRESS_BYTES = 8 * 1024;
export const MAX_DEPTH = 5;
export const MAX_HAND_OFFS = 5;
/** How many calls of one conversation can wait at once, apart from approvals. */
export const MAX_WAITS = 100;
/** The input of such a call, its result, or an edited input, as JSON. */
export const MAX_WAIT_BYTES = 200 * 1024;
/** The inputs of all the calls that wait. The `state` query and every rollover carry them. */
export const MAX_WAITING_BYTES = MB;
export const MAX_ID_LENGTH = 256;
export const MAX_TITLE_LENGTH = 500;
/** PostgreSQL and MySQL hold 255 characters. Temporal's own check counts UTF-8 bytes, which is the stricter rule. */
export const MAX_WORKFLOW_ID_BYTES = 255;

/** In UTF-8. Counted here because a workflow's `TextEncoder` is a slow polyfill that copies the text. */
export function byteLength(text: string): number {
  let bytes = text.length;
  for (let index = text.search(/\P{ASCII}/u); index >= 0 && index < text.length; index++) {
    const code = text.charCodeAt(index);
    const isHalfOfPair = code >= 0xd800 && code <= 0xdfff;
    if (code > 0x7f) bytes += code > 0x7ff && !isHalfOfPair ? 2 : 1;
  }
  return bytes;
}

/** Cuts between code points, since Temporal refuses an id that is not valid UTF-8. */
export function cutToBytes(text: string, limit: number): string {
  let kept = '';
  for (const character of text) {
    if (byteLength(kept + character) > limit) break;
    kept += character;
  }
  return kept;
}

export function jsonBytes(value: unknown): number {
  return byteLength(JSON.stringify(value) ?? '');
}

export function formatBytes(bytes: number): string {
  return bytes < MB ? `${Math.ceil(bytes / 1024)} KB` : `${Number((bytes / MB).toFixed(1))} MB`;
}

export function tooLarge(what: string, bytes: number, limit: number): string {
  return `${what} is ${formatBytes(bytes)}, and the limit is ${formatBytes(limit)}.`;
}

/** Of a text that `turns()` shows and the transcript does not have, such as a reply that was stopped. */
export const LONGEST_ASIDE_CHARS = 100_000;

/** How long to wait before checking on a batch of that age: half its age, from two seconds up to ten minutes. */
export function waitBeforeCheck(ageMs: number): number {
  return Math.min(Math.max(ageMs / 2, 2000), 600_000);
}
