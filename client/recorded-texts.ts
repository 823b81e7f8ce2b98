// Finds the texts that an outline can refer to, among the values in a run's history. It goes by their shapes, which
// every release shares. A wrong guess does no harm: the workflow refers only to texts that it has itself.
import { MIN_REFERENCED_CHARS } from '../protocol/internal/outline';
import { isRecord } from '../protocol/messages';

/** Each long string and each whole message, as it would be written in a line of the transcript. */
export async function textsIn(values: AsyncIterable<unknown>): Promise<string[]> {
  const texts: string[] = [];
  /** The pages of each upload, by offset. An upload that a rollover interrupted begins in the saved state. */
  const uploads = new Map<string, Map<number, string>>();
  let savedState = '';

  const addPage = (key: string, offset: number, text: string): void =>
    void uploads.set(key, (uploads.get(key) ?? new Map<number, string>()).set(offset, text));
  const visit = (value: unknown, upload?: unknown): void => {
    if (typeof value === 'string') {
      if (value.length >= MIN_REFERENCED_CHARS) texts.push(JSON.stringify(value).slice(1, -1));
    } else if (Array.isArray(value)) {
      // 0.1.0 saved an upload as a pair: its key, and the rest.
      for (const item of value) visit(item, value[0]);
    } else if (isRecord(value)) {
      const { key = upload, offset = 0, text, size, version, inline, role } = value;
      const isPage = typeof text === 'string' && typeof size === 'number';
      if (isPage && typeof key === 'string') return addPage(key, Number(offset), text);
      if (isPage && typeof version === 'number') return void (savedState += text);
      if (typeof inline === 'string') savedState += inline;
      if (role === 'user' || role === 'assistant') texts.push(JSON.stringify(value));
      for (const field of Object.values(value)) visit(field);
    }
  };

  for await (const value of values) visit(value);
  for (const line of savedState.split('\n')) visit(tryParse(line));
  for (const pages of uploads.values()) {
    const inOrder = [...pages].sort(([a], [b]) => a - b);
    visit(tryParse(inOrder.map(([, text]) => text).join('')));
  }
  return texts;
}

/** An upload may have been abandoned halfway. */
function tryParse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
