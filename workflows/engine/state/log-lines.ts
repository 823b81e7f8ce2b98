// Entries as lines of JSON. Their texts go in as they are stored, unparsed.
import type { Logged } from './parts';
import type { State } from './state';
import { bytesOf, jsonOf } from './texts';

/** What an entry takes beside its texts, roughly. */
const ENTRY_BYTES = 150;

export function sizeOf(state: State, { content = [], value }: Logged): number {
  return ENTRY_BYTES + bytesOf(state, content) + bytesOf(state, value ?? []);
}

export function lineOf(state: State, { content, value, ...entry }: Logged, more?: object): string {
  const field = (name: string, json: string | undefined): string => (json === undefined ? '' : `,"${name}":${json}`);
  const own = JSON.stringify({ ...entry, facts: undefined, archived: undefined, ...more }).slice(0, -1);
  const texts =
    field('content', content === undefined ? content : jsonOf(state, content)) +
    field('value', value === undefined ? value : jsonOf(state, value));
  return `${own}${texts}}`;
}
