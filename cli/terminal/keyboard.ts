import { createInterface, type Interface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';

const TYPE_AHEAD_MS = 100;

export const isInteractive = Boolean(process.stdin.isTTY && process.stderr.isTTY);

export function openKeyboard(): Interface {
  const keyboard = createInterface({ input: process.stdin, output: process.stderr, terminal: isInteractive });
  // In raw mode Ctrl-C is only a key.
  return keyboard.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
}

/** Gives nothing at the end of input or on abort. What was typed before the question never answers it. */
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
