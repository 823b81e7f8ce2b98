import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { childEnvironment } from '../../dev-server/child-environment';

let folder: string | undefined;

/** A folder that lasts as long as this process. */
export function scratch(): string {
  if (folder) return folder;
  const made = mkdtempSync(join(tmpdir(), 'durable-claude-bench-'));
  // PostgreSQL may run as another user, who must be able to reach its own folder.
  chmodSync(made, 0o711);
  process.on('exit', () => rmSync(made, { recursive: true, force: true, maxRetries: 5 }));
  return (folder = made);
}

/** Under it, a process finds none of the user's Claude or Temporal settings. */
export function isolatedEnvironment(): NodeJS.ProcessEnv {
  const empty = mkdtempSync(join(scratch(), 'settings-'));
  return { ...childEnvironment(), ANTHROPIC_CONFIG_DIR: empty, TEMPORAL_CONFIG_FILE: join(empty, 'temporal.toml') };
}
