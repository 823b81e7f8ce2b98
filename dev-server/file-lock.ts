import { setTimeout as sleep } from 'node:timers/promises';
import { lock } from 'proper-lockfile';

// A holder refreshes its lock every second. A lock left behind by `kill -9` can be taken over after this long.
const STALE_MS = 3_000;

/** Runs `action` while no other process holds the lock on `path`, waiting for as long as one does. */
export async function withFileLock<T>(path: string, action: () => Promise<T>): Promise<T> {
  const unlock = await acquire(path);
  try {
    return await action();
  } finally {
    // Fails only if the lock was already taken over or deleted.
    await unlock().catch(() => {});
  }
}

async function acquire(path: string): Promise<() => Promise<void>> {
  for (;;) {
    try {
      // By default the library throws from a timer, and so crashes a holder that was suspended for too long.
      return await lock(path, { realpath: false, stale: STALE_MS, update: 1_000, onCompromised: () => {} });
    } catch (error) {
      // The library's own retries would also wait for ever on a folder that cannot be written.
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
      await sleep(20);
    }
  }
}
