// Temporal writes its schema only into a file that does not exist yet, so a first start that is killed halfway
// leaves a file that can never be opened. A marker beside the file says that it has not served anyone yet.
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

export function prepareDatabaseFile(dbFile: string): { isNew: boolean } {
  if (existsSync(dbFile)) {
    if (!existsSync(markerOf(dbFile))) return { isNew: false };
    renameSync(dbFile, `${dbFile}.unfinished`);
  }
  mkdirSync(dirname(dbFile), { recursive: true });
  writeFileSync(markerOf(dbFile), '');
  return { isNew: true };
}

export function markDatabaseReady(dbFile: string): void {
  rmSync(markerOf(dbFile), { force: true });
}

function markerOf(dbFile: string): string {
  return `${dbFile}.creating`;
}
