/** How long a stream outlives its last entry. Claude can think for minutes between two pieces of text. */
export const STREAM_LIFETIME_MS = 10 * 60_000;
