// A real Redis or Valkey on loopback. It is taken from PATH, or else installed from conda-forge in the user's cache.
// The benchmark uses it too, so it is type-checked, and imports nothing from the build.
import { spawn, type ChildProcessByStdio } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { childEnvironment } from '../../dev-server/child-environment';
import { freePort } from '../../dev-server/ports';
import { findOnPath } from '../../dev-server/temporal-binary';
import { installFromCondaForge, micromamba } from './conda-forge';

const onPath = findOnPath('valkey-server') ?? findOnPath('redis-server');

export const canRunRedis = Boolean(onPath ?? micromamba);

export async function findRedisBinary() {
  if (onPath) return onPath;
  if (!micromamba) throw new Error('Put valkey-server, redis-server or micromamba on PATH.');
  return join(await installFromCondaForge('valkey', 'valkey-server'), 'valkey-server');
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
