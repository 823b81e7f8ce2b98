import { ApplicationFailure } from '@temporalio/common';
import { ACTIVITY_KEY_PREFIX, type Page, type Parcel, type Returned } from '../../protocol/pages';

/** An upload that has had no page for this long has lost its sender. */
export const UPLOAD_TIMEOUT_MS = 10 * 60_000;

export interface Upload {
  key: string;
  text: string;
  size: number;
  touchedAt: number;
}

/** Joins signalled pages into values. */
export class Uploads {
  constructor(private readonly saved: Upload[]) {}

  hasBegun(key: string): boolean {
    return this.find(key) !== undefined;
  }

  isComplete(key: string): boolean {
    const upload = this.find(key);
    return upload !== undefined && upload.text.length === upload.size;
  }

  addPage({ key, size, offset, text }: Page): void {
    let upload = this.find(key);
    if (!upload) this.saved.push((upload = { key, text: '', size, touchedAt: 0 }));
    // A client may send a page twice. The second copy has an offset that is already past.
    if (offset === upload.text.length) upload.text += text;
    upload.touchedAt = Date.now();
  }

  take<T>(returned: Returned<T>): T {
    const parcel = 'hidden' in returned ? returned.hidden : returned;
    if ('value' in parcel) return parcel.value;
    const text = this.find(parcel.key)?.text ?? '';
    this.remove(({ key }) => key === parcel.key);
    try {
      return JSON.parse(text) as T;
    } catch {
      throw ApplicationFailure.nonRetryable('The pages of a large value do not join up.');
    }
  }

  /** Like `take`, for pages from outside, which may be missing or malformed. */
  tryTake<T>(parcel: Parcel<T>): T | undefined {
    try {
      return this.take(parcel);
    } catch {
      return undefined;
    }
  }

  /** Call it between steps. If no activity runs then, any upload from one belongs to an attempt that was lost. */
  dropAbandoned(isQuiet: boolean): void {
    this.remove(
      ({ key, touchedAt }) =>
        (isQuiet && key.startsWith(ACTIVITY_KEY_PREFIX)) || Date.now() - touchedAt > UPLOAD_TIMEOUT_MS,
    );
  }

  private find(key: string): Upload | undefined {
    return this.saved.find((upload) => upload.key === key);
  }

  private remove(unwanted: (upload: Upload) => boolean): void {
    this.saved.splice(0, Infinity, ...this.saved.filter((upload) => !unwanted(upload)));
  }
}
