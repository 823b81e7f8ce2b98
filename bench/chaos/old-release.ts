// Builds 0.1.0 from git's history, once. It lies inside this checkout's node_modules, and so finds the same packages.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { version as sdkVersion } from '@temporalio/worker/package.json';
import { childEnvironment } from '../../dev-server/child-environment';

const COMMIT = '24ef98c';
const ROOT = join(__dirname, '../..');

/** Returns the variables with which jiti loads that build in place of this checkout's. */
export function buildOldRelease(): NodeJS.ProcessEnv {
  const folder = join(ROOT, 'node_modules/.cache', `durable-claude-${COMMIT}-${sdkVersion}`);
  const built = join(folder, 'built');
  if (!existsSync(built)) {
    const source = readSource();
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    execFileSync('tar', ['-x'], { cwd: folder, input: source });
    execFileSync(process.execPath, ['scripts/build.js'], { cwd: folder, env: childEnvironment(), stdio: 'inherit' });
    writeFileSync(built, '');
  }
  const alias = {
    'durable-claude/worker': join(folder, 'dist/worker/index.js'),
    'durable-claude': join(folder, 'dist/agent/index.js'),
  };
  return { JITI_ALIAS: JSON.stringify(alias) };
}

function readSource(): Buffer {
  try {
    return execFileSync('git', ['archive', COMMIT], { cwd: ROOT, maxBuffer: Infinity });
  } catch (cause) {
    throw new Error(`0.1.0 is built from commit ${COMMIT}. Fetch the whole history, or pass --no-upgrade.`, { cause });
  }
}
