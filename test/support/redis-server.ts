// A real Redis or Valkey on loopback. It is taken from PATH, or else installed from conda-forge in the user's cache.
// The benchmark uses it too, so it is type-checked, and imports nothing from the build.
import { execFile, spawn, type ChildProcessByStdio } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { childEnvironment } from '../../dev-server/child-environment';
import { withFileLock } from '../../dev-server/file-lock';
import { freePort } from '../../dev-server/ports';
import { findOnPath, userCacheFolder } from '../../dev-server/temporal-binary';

const onPath = findOnPath('valkey-server') ?? findOnPath('redis-server');
const micromamba = findOnPath('micromamba');

export const canRunRedis = Boolean(onPath ?? micromamba);

export async function findRedisBinary() {
  if (onPath) return onPath;
  if (!micromamba) throw new Error('Put valkey-server, redis-server or micromamba on PATH.');
  // The program needs the libraries beside it, so the whole environment is kept. A file marks it as complete.
  const prefix = join(userCacheFolder(), 'durable-claude', 'valkey');
  const installed = join(prefix, 'installed');
  mkdirSync(dirname(prefix), { recursive: true });
  await withFileLock(prefix, async () => {
    if (existsSync(installed)) return;
    rmSync(prefix, { recursive: true, force: true });
    const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    await promisify(execFile)(micromamba, [...args, 'valkey-server'], { env: childEnvironment() });
    writeFileSync(installed, '');
  });
  return join(prefix, 'bin', 'valkey-server');
}

/** It keeps nothing on disk, so after `kill` and `start` it is empty, on the same port. */
export async function startRedis(args: string[] = []) {
  const binary = await findRedisBinary();
  const port = await freePort();
  let child: ChildProcessByStdio<null, Readable, null>;
  let exited: Promise<unknown>;

  async function start() {
    child = spawn(binary, ['--bind', '127.0.0.1', '--port', String(port), '--save', '', ...args], {
      cwd: tmpdir(),
      env: childEnvironment(),
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    exited = once(child, 'close');
    let log = '';
    await new Promise((resolve, reject) => {
      child.stdout.on(
        'data',
        (text: Buffer) => (log += text.toString()).includes('Ready to accept connections') && resolve(undefined),
      );
      exited.then(() => reject(new Error(`Redis stopped as it started: ${log}`)), reject);
    });
  }

  await start();
  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    start,
    kill: () => (child.kill('SIGKILL'), exited),
    /** Its connections stay open, and it answers nothing. */
    freeze: () => child.kill('SIGSTOP'),
    thaw: () => child.kill('SIGCONT'),
  };
}
