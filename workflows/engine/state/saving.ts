// The state as lines of JSON, for a rollover. Each text has a line of its own, which spares it a second escaping.
import { fromCompact, toCompact } from './compact-text';
import type { Text } from './parts';
import type { Run, State } from './state';

/** Raise it when an older worker would misread the new form, and migrate the old form in `past/`. */
export const STATE_VERSION = 2;

const KEPT_WITHDRAWALS = 1000;

type Head = { version: number; state: Omit<State, 'texts'>; texts: [number, Omit<Text, 'json'>][] };

export function save({ texts, ...state }: State): string[] {
  const all = Object.entries(texts);
  const head: Head = {
    version: STATE_VERSION,
    state,
    texts: all.map(([id, text]) => [Number(id), { ...text, json: undefined }]),
  };
  return [JSON.stringify(head), ...all.map(([, { json }]) => fromCompact(json))];
}

export function load([first = '', ...lines]: string[]): State {
  const { version, state, texts } = JSON.parse(first) as Head;
  // A plain error fails only the workflow task, so the conversation waits for a newer worker.
  if (version !== STATE_VERSION)
    throw new Error(`This conversation's state has version ${version}. It needs a newer durable-claude worker.`);
  const all = texts.map(([id, known], index) => [id, { ...known, json: toCompact(lines[index] as string) }] as const);
  return { ...state, texts: Object.fromEntries(all) };
}

/** Makes a loaded state that of a new run. What the last run had under way has ended with it. */
export function carryOn(state: State, run: Run): State {
  const givenUp = state.givenUp?.slice(-KEPT_WITHDRAWALS);
  return Object.assign(state, { run, givenUp, jobs: [], effects: [], hasGrown: undefined });
}
