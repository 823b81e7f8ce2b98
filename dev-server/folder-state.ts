import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withFileLock } from './file-lock';
import { isRunning, type ProcessIdentity } from './process-identity';
import type { ServerProcess } from './server-process';

export type SharedServer = ServerProcess & { uiPort: number };

/** What the commands in one folder know about each other. */
export interface FolderState {
  /** The last server started here. It may have died since. */
  server?: SharedServer;
  /** One for each use of the server that is not yet released. */
  leases: { id: string; holder: ProcessIdentity }[];
}

/** Lets `change` edit the state, with no other process doing so. Leases of dead processes are already dropped. */
export function changeFolderState<T>(dir: string, change: (state: FolderState) => Promise<T>): Promise<T> {
  const file = join(dir, 'server.json');
  return withFileLock(file, async () => {
    const state = readState(file, dir);
    const result = await change(state);
    writeFileSync(`${file}.next`, JSON.stringify({ dir, ...state }, null, 2));
    renameSync(`${file}.next`, file);
    return result;
  });
}

function readState(file: string, dir: string): FolderState {
  try {
    const saved = JSON.parse(readFileSync(file, 'utf8')) as FolderState & { dir: string };
    // A copy of the folder must not take over the original's server.
    if (saved.dir !== dir) return { leases: [] };
    return { server: saved.server, leases: saved.leases.filter(({ holder }) => isRunning(holder)) };
  } catch (error) {
    // A power cut can leave the file empty. No server survives one, so an empty state is correct.
    if (error instanceof SyntaxError || (error as NodeJS.ErrnoException).code === 'ENOENT') return { leases: [] };
    throw error;
  }
}
