// Temporal writes its schema only into a file that does not exist yet, so a first start that is killed halfway
// leaves a file that can never be opened. A marker beside the file says that it has not served anyone yet.
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

/**
 * `limitsIds` is false for a database that was made without that limit. It may hold longer ids than production allows, and a server that
 * enforced the limit would fail their signals, sub-agents and rollovers.
 */
export function prepareDatabaseFile(dbFile: string): { isNew: boolean; limitsIds: boolean } {
  const idLimitMarker = `${dbFile}.id-limit`;
  if (existsSync(dbFile)) {
    if (!existsSync(markerOf(dbFile))) return { isNew: false, limitsIds: existsSync(idLimitMarker) };
    renameSync(dbFile, `${dbFile}.unfinished`);
  }
  mkdirSync(dirname(dbFile), { recursive: true });
  writeFileSync(markerOf(dbFile), '');
  writeFileSync(idLimitMarker, '');
  return { isNew: true, limitsIds: true };
}

export function markDatabaseReady(dbFile: string): void {
  rmSync(markerOf(dbFile), { force: true });
}

function markerOf(dbFile: string): string {
  return `${dbFile}.creating`;
}
