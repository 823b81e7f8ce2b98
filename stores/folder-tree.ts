// The folders below a store's root. Any process may remove an empty one at any moment. No link among them is followed.
import { lstat, mkdir, open, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';

const PRIVATE = 0o700;

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes(String((error as NodeJS.ErrnoException).code));
}

/** For `catch`. It gives nothing for these codes, and throws any other error. */
export function ignoring(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
  };
}

export function linkError(path: string): Error {
  return new Error(
    `${path} is a link, which could lead out of the store's folder. Put what it points to in its place.`,
  );
}

/** The path of each folder on the way down, without the root's. */
function pathsTo(root: string, names: string[]): string[] {
  return names.map((_, index) => join(root, ...names.slice(0, index + 1)));
}

export async function folderExists(root: string, names: string[]): Promise<boolean> {
  for (const path of pathsTo(root, names)) {
    const found = await lstat(path).catch(ignoring('ENOENT'));
    if (found?.isSymbolicLink()) throw linkError(path);
    if (!found?.isDirectory()) return false;
  }
  return true;
}

export async function makeRoot(root: string): Promise<void> {
  const first = await mkdir(root, { recursive: true, mode: PRIVATE });
  if (first === undefined) return;
  for (let made = root; made.length >= first.length; made = dirname(made)) await syncFolder(dirname(made));
}

/** Fails with ENOENT if another process removes one of them meanwhile. */
export async function makeFolders(root: string, names: string[]): Promise<void> {
  for (const path of pathsTo(root, names)) {
    await mkdir(path, PRIVATE).catch(ignoring('EEXIST'));
    const found = await lstat(path);
    if (found.isSymbolicLink()) throw linkError(path);
    if (!found.isDirectory()) throw new Error(`${path} is a file, so no key can lie below it.`);
  }
}

/** Syncs the whole way down, since the process that made a folder may not have lived to sync it. */
export async function syncFolders(root: string, names: string[]): Promise<void> {
  await Promise.all([root, ...pathsTo(root, names)].map(syncFolder));
}

/** From the deepest up, until one cannot be removed. The root stays. */
export async function removeEmptyFolders(root: string, names: string[]): Promise<void> {
  try {
    for (const path of pathsTo(root, names).reverse()) await rmdir(path).catch(ignoring('ENOENT'));
  } catch {
    // It is in use, or is a mount point, or this process may only read.
  }
}

async function syncFolder(path: string): Promise<void> {
  // Windows cannot sync a folder.
  if (process.platform === 'win32') return;
  const folder = await open(path, 'r').catch(ignoring('ENOENT'));
  try {
    // Nor can some network file systems, which say EINVAL.
    await folder?.sync().catch(ignoring('EINVAL'));
  } finally {
    await folder?.close();
  }
}
