// Lines of JSON, written in pages that are named by the hash of the whole. So writing them again changes nothing, and a
// reader can tell that they are what the workflow recorded.
import { createHash } from 'node:crypto';
import { AgentError } from '../protocol/agent-error';
import type { Written } from '../protocol/archive/parts';
import { pageOfLines } from '../protocol/pages';

/** Where one conversation's pages are: in the store, or in Temporal. */
export interface Shelf {
  /** Throws `store_failed` if the page is missing or damaged. */
  readPage(name: string): Promise<string>;
  writePage(name: string, text: string): Promise<void>;
  /** How an operator would find the page. */
  describe(name: string): string;
}

export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}

/** Trying again will not help: someone must restore an object, or correct a setting. */
export function storeFailure(message: string, cause?: unknown): AgentError {
  return new AgentError({ code: 'store_failed', message }, { cause });
}

export async function writeLines(shelf: Shelf, lines: string[]): Promise<Written> {
  const digest = digestOf(lines);
  let pages = 0;
  for (let [offset, size] = [0, Infinity]; offset < size && lines.length > 0; pages++) {
    const page = pageOfLines(lines, offset, 0);
    await shelf.writePage(`${digest}-${pages}`, page.text);
    [offset, size] = [offset + page.text.length, page.size];
  }
  return { digest, pages };
}

export async function readWritten(shelf: Shelf, { digest, pages }: Written): Promise<string[]> {
  let text = '';
  for (let page = 0; page < pages; page++) text += await shelf.readPage(`${digest}-${page}`);
  const lines = text.split('\n').slice(0, -1);
  if (digestOf(lines) === digest) return lines;
  const which = pages > 1 ? `, or one of the ${pages - 1} after it,` : '';
  throw storeFailure(`${shelf.describe(`${digest}-0`)}${which} is damaged: it is not what was written.`);
}

function digestOf(lines: string[]): string {
  return sha256(lines.join('\n')).slice(0, 32);
}
