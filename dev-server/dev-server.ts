import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, requirePort } from './ports';
import { isRunning } from './process-identity';
import { START_ATTEMPTS, waitUntilReady } from './readiness';
import { addressOf, launchServer, type ServerProcess, stopServer, uiUrlAt } from './server-process';
import { findTemporalBinary } from './temporal-binary';

export interface DevServerOptions {
  /** A SQLite file that outlives the server. Without one, everything is kept in memory. */
  dbFile?: string;
  /** Default: a free port. */
  port?: number;
  /** Default: no UI. */
  uiPort?: number | 'any';
  /** Where the server's counters are served, in Prometheus's format. */
  metricsPort?: number;
  /** Temporal's dynamic config values by key. They override ours. */
  dynamicConfig?: Record<string, unknown>;
}

export interface DevServer {
  address: string;
  port: number;
  uiUrl?: string;
  pid: number;
  /** Safe to call twice, or after the server has died. */
  stop(): Promise<void>;
}

/** Starts a Temporal dev server on loopback that belongs to this process. Resolves once it can start workflows. */
export function startDevServer(options: DevServerOptions = {}): Promise<DevServer> {
  return start(options, 1);
}

async function start(options: DevServerOptions, attempt: number): Promise<DevServer> {
  const { dbFile, dynamicConfig, metricsPort } = options;
  const binary = await findTemporalBinary();
  const port = await choosePort(options.port ?? 'any', 'the Temporal server');
  const uiPort = options.uiPort === undefined ? undefined : await choosePort(options.uiPort, 'the Temporal UI');
  const logFolder = await mkdtemp(join(tmpdir(), 'durable-claude-server-'));
  const logFile = join(logFolder, 'server.log');

  let server: ServerProcess | undefined;
  // The signal goes out before stopServer first waits, so this works even as the process exits.
  const stopOnExit = (): void => void stop();
  const stop = async (): Promise<void> => {
    process.off('exit', stopOnExit);
    if (server) await stopServer(server);
    await rm(logFolder, { recursive: true, force: true });
  };
  process.on('exit', stopOnExit);

  try {
    server = await launchServer({ binary, port, uiPort, metricsPort, dbFile, logFile, dynamicConfig, detached: false });
    await waitUntilReady(server);
  } catch (error) {
    const died = server !== undefined && !isRunning(server);
    await stop();
    if (!died || attempt === START_ATTEMPTS) throw error;
    return start(options, attempt + 1);
  }
  const uiUrl = uiPort === undefined ? undefined : uiUrlAt(uiPort);
  return { address: addressOf(server), port, uiUrl, pid: server.pid, stop };
}

function choosePort(port: number | 'any', purpose: string): Promise<number> {
  return port === 'any' ? freePort() : requirePort(port, purpose);
}
