import { ApplicationFailure, workflowInfo } from '@temporalio/workflow';
import { MAX_HISTORY_BYTES, MAX_MESSAGE_BYTES } from '../../protocol/limits';
import { ACTIVITY_KEY_PREFIX, type Page, type Parcel } from '../../protocol/pages';

/** An upload that has had no page for this long has lost its sender. */
export const UPLOAD_PATIENCE_MS = 10 * 60_000;
/** Error notices are this small, and must always get through. */
const ALWAYS_ADMITTED_BYTES = 1024;

interface Upload {
  text: string;
  size: number;
  touchedAt: number;
}

export type SavedUploads = [string, Upload][];

/** Joins signalled pages into values, and keeps a step's results within the size of one message. */
export class Uploads {
  private readonly uploads: Map<string, Upload>;
  private readonly resultBytes = new Map<string, number>();

  constructor(saved: SavedUploads = []) {
    this.uploads = new Map(saved);
  }

  /** Activities send an empty first page and ask if it was admitted, so a refused value costs no history. */
  receive({ key, size, bytes, offset, text, call }: Page): void {
    if (typeof key !== 'string' || typeof text !== 'string') return;
    if (!this.uploads.has(key)) {
      if (offset !== 0) return;
      if (text === '' && workflowInfo().historySize + bytes > MAX_HISTORY_BYTES) return;
      if (call !== undefined && !this.admitResult(call, bytes)) return;
    }
    const upload = this.uploads.get(key) ?? { text: '', size, touchedAt: 0 };
    // A page that a client sends twice has an offset that is already past.
    if (offset === upload.text.length) upload.text += text;
    upload.touchedAt = Date.now();
    this.uploads.set(key, upload);
  }

  admitted(key: string): boolean {
    return this.uploads.has(key);
  }

  has(parcel: Parcel<unknown>): boolean {
    if ('value' in parcel) return true;
    const upload = this.uploads.get(parcel.key);
    return upload !== undefined && upload.text.length === upload.size;
  }

  take<T>(parcel: Parcel<T>): T {
    if ('value' in parcel) return parcel.value;
    const text = this.uploads.get(parcel.key)?.text ?? '';
    this.uploads.delete(parcel.key);
    try {
      return JSON.parse(text) as T;
    } catch {
      throw ApplicationFailure.nonRetryable('The pages of a large value do not join up.');
    }
  }

  /** Like `take`, for pages from outside, which may be missing or anything at all. */
  tryTake<T>(parcel: Parcel<T>): T | undefined {
    try {
      return this.take(parcel);
    } catch {
      return undefined;
    }
  }

  /** How many bytes of results the running step can still take. */
  get room(): number {
    return [...this.resultBytes.values()].reduce((left, bytes) => left - bytes, MAX_MESSAGE_BYTES);
  }

  admitResult(call: string, bytes: number): boolean {
    this.resultBytes.delete(call);
    if (bytes > Math.max(this.room, ALWAYS_ADMITTED_BYTES)) return false;
    this.resultBytes.set(call, bytes);
    return true;
  }

  /** Between steps no activity runs, so whatever one left behind came from a lost attempt. */
  endStep(): void {
    this.resultBytes.clear();
    for (const [key, { touchedAt }] of this.uploads) {
      if (key.startsWith(ACTIVITY_KEY_PREFIX) || Date.now() - touchedAt > UPLOAD_PATIENCE_MS) this.uploads.delete(key);
    }
  }

  save(): SavedUploads {
    return [...this.uploads];
  }
}
