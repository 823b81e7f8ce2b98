// Joins signalled pages into values.
import { ACTIVITY_KEY_PREFIX, type Page, type Parcel } from '../../../protocol/pages';
import type { JobEnd } from './effects';
import type { Upload } from './parts';
import { remove, type State } from './state';

/** An upload that has had no page for this long has lost its sender. */
export const UPLOAD_TIMEOUT_MS = 10 * 60_000;

const BROKEN = 'The pages of a large value do not join up.';

export function uploadOf({ uploads }: State, key: string): Upload | undefined {
  return uploads.find((upload) => upload.key === key);
}

export function addPage(state: State, { key, size, offset, text }: Page): void {
  let upload = uploadOf(state, key);
  if (!upload) state.uploads.push((upload = { key, text: '', size, touchedAt: 0 }));
  // A client may send a page twice. The second copy has an offset that is already past.
  if (offset === upload.text.length) upload.text += text;
  upload.touchedAt = state.now;
}

/** Gives nothing if its pages are missing or malformed. */
export function take<T>(state: State, parcel: Parcel<T> | undefined): T | undefined {
  if (typeof parcel !== 'object' || parcel === null) return undefined;
  if ('value' in parcel) return parcel.value;
  const upload = uploadOf(state, parcel.key);
  if (upload) remove(state.uploads, upload);
  try {
    return JSON.parse(upload?.text ?? '') as T;
  } catch {
    return undefined;
  }
}

/** For an activity that returns a parcel. */
export function unpack<T>(state: State, end: JobEnd): JobEnd<T> {
  if ('failure' in end) return end;
  const value = take(state, end.value as Parcel<T>);
  return value === undefined ? { failure: { message: BROKEN, disclosed: BROKEN } } : { value };
}

/** While no activity runs that could use it, an activity's upload belongs to an attempt that was lost. */
export function dropAbandonedUploads(state: State): void {
  const isQuiet = state.jobs.every(({ type }) => type === 'report' || type === 'announce' || type === 'signal');
  state.uploads = state.uploads.filter(({ key, touchedAt }) =>
    key.startsWith(ACTIVITY_KEY_PREFIX) ? !isQuiet : state.now - touchedAt <= UPLOAD_TIMEOUT_MS,
  );
}
