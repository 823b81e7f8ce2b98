// A throwaway PostgreSQL server on loopback, with the default settings: every commit is synced to disk.
import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import { childEnvironment } from '../../dev-server/child-environment';
import { freePort } from '../../dev-server/ports';
import { scratch } from './scratch';

export interface Postgres {
  url: string;
  pid: number;
  version: string;
  stop(): Promise<void>;
}

const DEBIAN_FOLDER = '/usr/lib/postgresql';
/** PostgreSQL refuses to run as root. */
const NOBODY = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : undefined;

const run = promisify(execFile);

export async function startPostgres(): Promise<Postgres> {
  const programs = await findPrograms();
  const cwd = mkdtempSync(join(scratch(), 'postgres-'));
  if (NOBODY) chownSync(cwd, NOBODY.uid, NOBODY.gid);
  const options = { ...NOBODY, cwd, env: { PATH: process.env.PATH, LC_ALL: 'C' } };
  const password = randomUUID();
  writeFileSync(join(cwd, 'password'), password);
  if (NOBODY) chownSync(join(cwd, 'password'), NOBODY.uid, NOBODY.gid);
  const access = ['--username=bench', '--pwfile=password', '--auth=scram-sha-256'];
  await run(join(programs, 'initdb'), ['--pgdata=data', '--encoding=UTF8', '--no-sync', ...access], options);

  const port = await freePort();
  const args = ['-D', 'data', '-h', '127.0.0.1', '-p', String(port), '-k', ''];
  const server = spawn(join(programs, 'postgres'), args, { ...options, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(server, 'exit');
  const quit = (): void => void server.kill('SIGQUIT');
  process.prependListener('exit', quit);
  let log = '';
  await new Promise<void>((resolve, reject) => {
    server.stderr.on('data', (text: Buffer) => (log += text.toString()).includes('ready to accept') && resolve());
    exited.then(() => reject(new Error(`PostgreSQL did not start:\n${log}`)), reject);
  });
  return {
    url: `postgresql://bench:${password}@127.0.0.1:${port}/postgres`,
    pid: server.pid!,
    version: /starting PostgreSQL ([\d.]+)/.exec(log)?.[1] ?? '',
    async stop() {
      process.off('exit', quit);
      quit();
      await exited;
    },
  };
}

async function findPrograms(): Promise<string> {
  const fetched = join(scratch(), 'conda-postgresql');
  const onPath = (process.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder));
  const versions = existsSync(DEBIAN_FOLDER) ? readdirSync(DEBIAN_FOLDER).sort((a, b) => Number(b) - Number(a)) : [];
  const found = [
    ...onPath,
    ...versions.map((version) => join(DEBIAN_FOLDER, version, 'bin')),
    join(fetched, 'bin'),
  ].find((folder) => ['initdb', 'postgres'].every((program) => existsSync(join(folder, program))));
  if (found) return found;

  console.error('Installing PostgreSQL from conda-forge');
  const args = ['create', '--yes', '--quiet', '--prefix', fetched, '--override-channels', '--channel', 'conda-forge'];
  await run('micromamba', [...args, 'postgresql'], { env: childEnvironment() }).catch((cause: unknown) => {
    throw new Error('DBOS needs PostgreSQL. Install it or micromamba, or leave dbos out with --only.', { cause });
  });
  return join(fetched, 'bin');
}
