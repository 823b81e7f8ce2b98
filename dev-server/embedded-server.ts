import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, realpath, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { changeFolderState, type FolderState, type SharedServer } from './folder-state';
import { freePort, requirePort } from './ports';
import { identifyProcess, isRunning } from './process-identity';
import { START_ATTEMPTS, waitUntilReady } from './readiness';
import { cannotWrite, untilServerFails } from './server-failure';
import { addressOf, launchServer, stopServer, uiUrlAt } from './server-process';
import { findTemporalBinary } from './temporal-binary';

const USUAL_PORTS = { port: 7233, uiPort: 8233 };
const ANY_PORTS = { port: 0, uiPort: 0 };

type Ports = typeof USUAL_PORTS;

export interface EmbeddedServerOptions {
  /** The folder that holds the database. It is created if need be. */
  dir: string;
  /** Default: 7233, or a free port if that is busy. */
  port?: number;
  /** Default: 8233, or a free port if that is busy. */
  uiPort?: number;
  onProgress?: (message: string) => void;
  /** Told what happened, if the server dies or cannot write before it is released. */
  onFailure?: (message: string) => void;
}

export interface EmbeddedServer {
  address: string;
  uiUrl: string;
  /** Stops the server unless another command is using it. Safe to call twice. */
  release(): Promise<void>;
}

/**
 * Joins the folder's Temporal server, starting it if none is running. The server belongs to no command: each one
 * holds a lease, and whoever gives up the last lease stops it. A killed command's lease lapses with its process.
 */
export async function useEmbeddedServer(options: EmbeddedServerOptions): Promise<EmbeddedServer> {
  const binary = await findTemporalBinary({ onProgress: options.onProgress });
  return joinOrStart(binary, options).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOSPC') throw error;
    throw new Error(cannotWrite(resolve(options.dir), 'the disk is full'), { cause: error });
  });
}

async function joinOrStart(binary: string, options: EmbeddedServerOptions): Promise<EmbeddedServer> {
  const dir = await prepareFolder(options.dir);

  for (let attempt = 1; ; attempt++) {
    const lease = { id: randomUUID(), holder: identifyProcess(process.pid)! };
    let started: SharedServer | undefined;
    const server = await changeFolderState(dir, async (state) => {
      state.server =
        (await runningServer(state, options)) ??
        (started = await startServer(binary, { ...options, dir }, attempt === 1 ? USUAL_PORTS : ANY_PORTS));
      state.leases.push(lease);
      return state.server;
    }).catch(async (error: unknown) => {
      // No later command could find a server whose state was not saved.
      if (started) await stopServer(started);
      throw error;
    });
    const released = new AbortController();
    const release = (): Promise<void> => {
      released.abort();
      return releaseLease(dir, lease.id, server);
    };

    try {
      // Wait outside the lock, so that a command that is killed while waiting does not delay the others.
      await waitUntilReady(server);
      if (options.onFailure) untilServerFails(server, released.signal).then(options.onFailure, () => {});
      return { address: addressOf(server), uiUrl: uiUrlAt(server.uiPort), release };
    } catch (error) {
      // Try again if the server died: another program may have taken its ports, or it may have been dying when we
      // joined it.
      const died = !isRunning(server);
      await release();
      if (!died || attempt === START_ATTEMPTS) throw error;
    }
  }
}

async function prepareFolder(dir: string): Promise<string> {
  // Transcripts are private: keep them from other users and out of version control.
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const gitignore = join(dir, '.gitignore');
  if (!existsSync(gitignore)) await writeFile(gitignore, '*\n');
  return realpath(dir);
}

async function runningServer(
  { server, leases }: FolderState,
  asked: Partial<Ports>,
): Promise<SharedServer | undefined> {
  if (!server || !isRunning(server)) return undefined;
  const differing = (['port', 'uiPort'] as const).find((key) => (asked[key] ?? server[key]) !== server[key]);
  if (!differing) return server;
  if (leases[0]) {
    throw new Error(
      `This folder's Temporal ${differing === 'port' ? 'server' : 'UI'} is already on port ${server[differing]}, ` +
        `not ${asked[differing]}. Leave the port out, or stop the command that uses it (pid ${leases[0].holder.pid}).`,
    );
  }
  await stopServer(server);
  return undefined;
}

async function startServer(binary: string, options: EmbeddedServerOptions, preferred: Ports): Promise<SharedServer> {
  const { dir, port: askedPort, uiPort: askedUiPort } = options;
  if (askedPort !== undefined && askedPort === askedUiPort) {
    throw new Error(`The Temporal server and its UI cannot share port ${askedPort}. Choose another for one of them.`);
  }
  const port = await (askedPort === undefined
    ? freePort(preferred.port)
    : requirePort(askedPort, 'the Temporal server'));
  const uiPort = await (askedUiPort === undefined
    ? freePort(preferred.uiPort)
    : requirePort(askedUiPort, 'the Temporal UI'));
  const files = { dbFile: join(dir, 'temporal.db'), logFile: join(dir, 'server.log') };
  return { ...(await launchServer({ binary, port, uiPort, ...files, detached: true })), uiPort };
}

async function releaseLease(dir: string, leaseId: string, joined: SharedServer): Promise<void> {
  if (!existsSync(dir)) return stopServer(joined);
  await changeFolderState(dir, async (state) => {
    state.leases = state.leases.filter(({ id }) => id !== leaseId);
    // If the folder was deleted and made again, nobody else knows of the server that we joined.
    if (state.server?.pid !== joined.pid) await stopServer(joined);
    if (state.server && state.leases.length === 0) {
      await stopServer(state.server);
      state.server = undefined;
    }
  });
}
