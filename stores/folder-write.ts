// Replaces a file, one writer at a time, among any number of processes.
//
// A writer drafts its file in a folder of its own, and takes the lock by renaming that folder to `lock`, which fails
// while another's draft is in there. It then renames the draft into place. To break a lock is to remove the draft, so
// a holder that was only slow can no longer write, and starts again. A lock file that expires would let both write.
import { randomUUID } from 'node:crypto';
import { open, readdir, rename, rm, rmdir, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode, ignoring, makeFolders, makeRoot, removeEmptyFolders, syncFolders } from './folder-tree';

/** A holder only reads and renames a file. Safety does not rest on this time. */
const BREAK_LOCK_AFTER_MS = 2_000;
const POLL_MS = 5;
const ATTEMPTS = 50;
// Windows renames no folder onto another, even an empty one.
const LOCK_IS_HELD = ['ENOTEMPTY', 'EEXIST', ...(process.platform === 'win32' ? ['EPERM'] : [])];

/** The folder beside a file that holds its drafts and its lock. No key can name it. */
export function draftsOf(name: string): string {
  return `.${name}.tmp`;
}

/** The reverse of `draftsOf`. Any other name stays as it is. */
export function ownerOf(name: string): string {
  return name.replace(/^\.(.+)\.tmp$/, '$1');
}

interface Write {
  root: string;
  folders: string[];
  name: string;
  bytes: Uint8Array;
  /** Asked while no other writer can change the file. */
  mayWrite: () => Promise<boolean>;
  signal?: AbortSignal;
}

export async function writeAtomically(write: Write): Promise<boolean> {
  for (let attempt = 1; ; attempt++) {
    write.signal?.throwIfAborted();
    await makeRoot(write.root);
    try {
      return await tryToWrite(write);
    } catch (error) {
      // Another process broke the lock, or removed a folder that was still empty.
      if (!hasCode(error, 'ENOENT') || attempt === ATTEMPTS) throw error;
    }
  }
}

async function tryToWrite({ root, folders, name, bytes, mayWrite, signal }: Write): Promise<boolean> {
  const id = randomUUID();
  const drafts = [...folders, draftsOf(name)];
  const [own, lock] = [join(root, ...drafts, id), join(root, ...drafts, 'lock')];
  await makeFolders(root, [...drafts, id]);
  try {
    await writeDraft(join(own, id), bytes);
    await takeLock(own, lock, signal);
    if (!(await mayWrite())) return false;
    await rename(join(lock, id), join(root, ...folders, name));
  } finally {
    // What cannot be removed now goes when the key is deleted.
    await Promise.allSettled([rm(own, { recursive: true, force: true }), unlink(join(lock, id))]);
    await removeEmptyFolders(root, [...drafts, 'lock']);
  }
  await syncFolders(root, folders);
  return true;
}

async function writeDraft(path: string, bytes: Uint8Array): Promise<void> {
  const file = await open(path, 'wx', 0o600);
  try {
    await file.writeFile(bytes);
    await file.sync();
  } finally {
    await file.close();
  }
}

async function takeLock(own: string, lock: string, signal?: AbortSignal): Promise<void> {
  for (let seen: { holder?: string; since: number } = { since: 0 }; ; await sleep(POLL_MS)) {
    signal?.throwIfAborted();
    try {
      return await rename(own, lock);
    } catch (error) {
      if (!hasCode(error, ...LOCK_IS_HELD)) throw error;
    }
    const [holder] = (await readdir(lock).catch(ignoring('ENOENT'))) ?? [];
    if (holder === undefined) await rmdir(lock).catch(ignoring('ENOENT', ...LOCK_IS_HELD));
    else if (holder !== seen.holder) seen = { holder, since: performance.now() };
    else if (performance.now() - seen.since > BREAK_LOCK_AFTER_MS) await rm(join(lock, holder), { force: true });
  }
}
