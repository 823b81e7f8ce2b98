import { createReadStream, readFileSync, statSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { parseUnlessRounded } from '../agent/numbers';
import { MAX_MESSAGE_BYTES, MAX_TRANSCRIPT_BYTES, formatBytes } from '../protocol/limits';
import { isRecord, type Message } from '../protocol/messages';
import { messageOf } from './errors';

/** Indentation makes a file larger than the transcript in it. */
const MAX_HISTORY_FILE_BYTES = 4 * MAX_TRANSCRIPT_BYTES;

/** Loads `.env`, without overriding variables that are already set. */
export async function loadDotEnv(): Promise<void> {
  if (!statSync('.env', { throwIfNoEntry: false })?.isFile()) return;
  // Node 20's parser takes stray spaces for part of the next variable's name.
  const lines = withoutNul(await decode(readFileSync('.env'), '.env'), '.env').split(/\r\n?|\n/);
  const variables = parseEnv(lines.map((line) => `${line.trim()}\n`).join('')) as Record<string, string>;
  for (const [text, value] of Object.entries(variables)) {
    // It also takes a line with no "=" for the start of the next name, where later versions skip that line.
    const name = text.slice(text.lastIndexOf('\n') + 1).replace(/^export\s+/, '');
    if (!name.startsWith('#')) process.env[name] ??= value;
  }
}

/** The words on the command line, or else standard input. Empty if there is neither. */
export async function readPrompt(words: string[]): Promise<string> {
  if (words.length > 0 && words.join(' ') !== '-') return words.join(' ').trim();
  if (words.length === 0 && process.stdin.isTTY) return '';
  return (await readText(process.stdin, 'Standard input', MAX_MESSAGE_BYTES)).trim();
}

/** Reads a transcript file. `AgentClient` validates the messages in it. */
export async function readHistory(file: string | undefined): Promise<Message[] | undefined> {
  if (file === undefined) return undefined;
  const parsed = await readExport(file);
  const messages = isRecord(parsed) ? parsed.messages : parsed;
  if (Array.isArray(messages)) return messages as Message[];
  throw new Error(`${file} must hold { "messages": [...] } or an array of messages, as export writes.`);
}

export async function readExport(file: string): Promise<unknown> {
  try {
    return parseUnlessRounded(withoutNul(await readText(createReadStream(file), 'It', MAX_HISTORY_FILE_BYTES), 'It'));
  } catch (cause) {
    const reason = cause instanceof SyntaxError ? `It is not JSON: ${cause.message}` : messageOf(cause);
    throw new Error(`Cannot read the history in ${file}. ${reason}`, { cause });
  }
}

async function readText(stream: AsyncIterable<Buffer>, what: string, maxBytes: number): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new Error(`${what} is larger than the limit of ${formatBytes(maxBytes)}.`);
    chunks.push(chunk);
  }
  return decode(Buffer.concat(chunks), what);
}

/** Reads UTF-8, or the encoding that a byte order mark names: Windows PowerShell's `>` writes UTF-16. */
async function decode(bytes: Buffer, what: string): Promise<string> {
  const { getBOMEncoding } = await import('@exodus/bytes/encoding-lite.js');
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw notUtf8(what);
  }
}

/** UTF-16 with no byte order mark can be valid UTF-8, but is then full of NULs, which neither JSON nor .env allows. */
function withoutNul(text: string, what: string): string {
  if (text.includes('\0')) throw notUtf8(what);
  return text;
}

function notUtf8(what: string): Error {
  return new Error(`${what} is not UTF-8 text. Save it as UTF-8.`);
}
