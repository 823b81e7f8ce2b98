// Installs a program from conda-forge in the user's cache, once. The benchmark uses it too, so it is type-checked.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { childEnvironment } from '../../dev-server/child-environment';
import { withFileLock } from '../../dev-server/file-lock';
import { findOnPath, userCacheFolder } from '../../dev-server/temporal-binary';

export const micromamba = findOnPath('micromamba');

/** Returns the folder of its programs. */
export async function installFromCondaForge(name: string, spec: string) {
  // A program needs the libraries beside it, so the whole environment is kept. A file marks it as complete.
  const prefix = join(userCacheFolder(), 'durable-claude', name);
  const installed = join(prefix, 'installed');
  mkdirSync(dirname(prefix), { recursive: true });
  await withFileLock(prefix, async () => {
    if (existsSync(installed)) return;
    rmSync(prefix, { recursive: true, force: true });
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    await promisify(execFile)(micromamba ?? 'micromamba', [...args, spec], { env: childEnvironment() });
    writeFileSync(installed, '');
  });
  return join(prefix, 'bin');
}
