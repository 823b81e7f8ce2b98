// A server whose disk is full stays up, and fails each write with an error that its clients retry for ever. Only its
// log says why.
import { createReadStream, statfsSync, statSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { answers } from './ports';
import { isRunning } from './process-identity';
import type { ServerProcess } from './server-process';

const CHECK_MS = 1000;
/** As SQLite words them. */
const WRITE_FAILURE = /(database or disk is full|disk I\/O error)(?= \(\d+\))/;

/** Resolves with what happened, once the server has died or cannot write. It keeps no process alive. */
export async function untilServerFails(server: ServerProcess, signal: AbortSignal): Promise<string> {
  const writeFailure = watchWrites(server);
  for (;;) {
    await sleep(CHECK_MS, undefined, { signal, ref: false });
    // The port is asked first because on some systems `isRunning` starts a program.
    const isUp = (await answers(server.httpPort)) || isRunning(server);
    const failure = await writeFailure();
    signal.throwIfAborted();
    if (failure) return failure;
    if (!isUp) return `The embedded Temporal server has stopped. Its log is ${server.logFile}.`;
  }
}

/** The function that it returns says why, if a write has failed since it was last called. */
export function watchWrites({ logFile, dbFile }: ServerProcess): () => Promise<string | undefined> {
  const logBytes = (): number => statSync(logFile, { throwIfNoEntry: false })?.size ?? 0;
  let read = logBytes();
  return async () => {
    if (dbFile === undefined) return undefined;
    const start = read;
    read = logBytes();
    const logged = read > start ? await text(createReadStream(logFile, { start })).catch(() => '') : '';
    const reason = WRITE_FAILURE.exec(logged)?.[0] ?? (hasNoRoom(dbFile) ? 'the disk is full' : undefined);
    return reason && cannotWrite(dbFile, reason);
  };
}

export function cannotWrite(path: string, reason: string): string {
  return `The embedded Temporal server cannot write to ${path} (${reason}). Make room on that disk.`;
}

/** The log is on the same disk, so it may have no room for the error. */
function hasNoRoom(file: string): boolean {
  try {
    const { blocks, bfree, bavail } = statfsSync(file);
    // Some blocks are kept for root, and some file systems count none at all.
    return blocks > 0 && (process.getuid?.() === 0 ? bfree : bavail) === 0;
  } catch {
    return false;
  }
}
