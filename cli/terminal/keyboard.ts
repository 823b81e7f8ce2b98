import { createInterface, type Interface } from 'node:readline/promises';
import { PassThrough } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';

const TYPE_AHEAD_MS = 100;
const PASTE_MS = 20;

export const isInteractive = Boolean(process.stdin.isTTY && process.stderr.isTTY);

export function openKeyboard(): Interface {
  const keyboard = createInterface({ input: process.stdin, output: process.stderr, terminal: isInteractive });
  // In raw mode the terminal sends no signal for Ctrl-C, so we send it ourselves.
  return keyboard.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
}

/** A line is a message, except that lines pasted into a terminal together are one. */
export function messagesFrom(keyboard: Interface): AsyncIterator<string> {
  if (!isInteractive) return keyboard[Symbol.asyncIterator]();
  const messages = new PassThrough({ objectMode: true });
  const lines: string[] = [];
  let pasting: NodeJS.Timeout | undefined;
  function flush(): void {
    if (lines.length > 0) messages.write(lines.splice(0).join('\n'));
  }
  keyboard.on('line', (line) => {
    lines.push(line);
    clearTimeout(pasting);
    // The last line of a paste may still be waiting for Enter.
    pasting = setTimeout(() => keyboard.line === '' && flush(), PASTE_MS);
  });
  keyboard.once('close', () => {
    flush();
    messages.end();
  });
  return messages[Symbol.asyncIterator]();
}

/**
 * Returns undefined at the end of input or on abort. Anything typed before the question is discarded, so it cannot
 * count as the answer.
 */
export async function ask(keyboard: Interface, question: string, signal: AbortSignal): Promise<string | undefined> {
  try {
    await sleep(TYPE_AHEAD_MS, undefined, { signal });
    keyboard.write(null, { ctrl: true, name: 'e' });
    keyboard.write(null, { ctrl: true, name: 'u' });
    return await new Promise((resolve, reject) => {
      keyboard.once('close', reject);
      void keyboard
        .question(question, { signal })
        .then(resolve, reject)
        .finally(() => keyboard.off('close', reject));
    });
  } catch {
    return undefined;
  }
}
