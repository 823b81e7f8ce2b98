// What a running activity tells readers: a request's text, or a call's progress. A frame is an entry in the activity's
// stream on a channel, or goes with its heartbeats. Frames may be lost, repeated or out of order.
import type { LiveProgress, LiveReply, Tail } from './internal/reads';

export type Frame = LiveReply | LiveProgress;

const KINDS = ['text', 'thinking'] as const;

export function isProgress(frame: Frame): frame is LiveProgress {
  return 'callId' in frame;
}

/** The heartbeats of a request that shows no text, such as a summary, name no turn. */
export function frameIn(details: (Partial<LiveReply> & { progress?: LiveProgress }) | undefined): Frame | undefined {
  return details?.turnId === undefined ? details?.progress : (details as LiveReply);
}

/** Grows whenever an attempt has news. */
export function sizeOf(frame: Frame | undefined): number {
  if (!frame) return 0;
  return isProgress(frame) ? frame.count : endOf(frame.text) + endOf(frame.thinking);
}

/** Leaves out the text that an earlier frame had. */
export function since(earlier: Frame | undefined, frame: Frame): Frame {
  if (isProgress(frame)) return frame;
  return cut(frame, (kind) => endOf((earlier as LiveReply | undefined)?.[kind]));
}

/** Takes a frame that has each text from its start, and keeps it from `startOf` on. */
export function cut(frame: LiveReply, startOf: (kind: (typeof KINDS)[number]) => number): LiveReply {
  const [text, thinking] = KINDS.map((kind) => tailOf(frame[kind]?.text ?? '', startOf(kind)));
  return { ...frame, text, thinking };
}

/** All that is known with one more frame. That is `known` itself if the frame adds nothing. */
export function joined(known: Frame | undefined, frame: Frame): Frame {
  if (known && (frame.attempt < known.attempt || failuresOf(frame) < failuresOf(known))) return known;
  const before = known?.attempt === frame.attempt && failuresOf(known) === failuresOf(frame) ? known : undefined;
  const whole = isProgress(frame) ? frame : withTextOf(before as LiveReply | undefined, frame);
  return before && sizeOf(whole) <= sizeOf(before) ? before : whole;
}

/** Whether a frame's text lies beyond one that was lost. */
export function isBeyond(known: Frame, frame: Frame): boolean {
  if (isProgress(known) || isProgress(frame) || known.attempt !== frame.attempt) return false;
  return KINDS.some((kind) => (frame[kind]?.offset ?? 0) > endOf(known[kind]));
}

function withTextOf(before: LiveReply | undefined, frame: LiveReply): LiveReply {
  const [text, thinking] = KINDS.map((kind) => {
    const [start, tail] = [before?.[kind]?.text ?? '', frame[kind]];
    const more = tail && tail.offset <= start.length ? tail.text.slice(start.length - tail.offset) : '';
    return more === '' ? before?.[kind] : { offset: 0, text: start + more };
  });
  return { ...frame, text, thinking };
}

function failuresOf(frame: Frame): number {
  return isProgress(frame) ? 0 : frame.failures;
}

function endOf(tail: Tail | undefined): number {
  return tail ? tail.offset + tail.text.length : 0;
}

function tailOf(text: string, from: number): Tail | undefined {
  const start = Math.max(from, 0);
  const offset = start > 0 && (text.codePointAt(start - 1) ?? 0) > 0xffff ? start + 1 : start;
  return offset < text.length ? { offset, text: text.slice(offset).toWellFormed() } : undefined;
}
