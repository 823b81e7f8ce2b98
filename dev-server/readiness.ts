import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { markDatabaseReady } from './database-file';
import { LOOPBACK } from './ports';
import { isRunning } from './process-identity';
import { watchWrites } from './server-failure';
import type { ServerProcess } from './server-process';

const RETENTION = `${30 * 24 * 60 * 60}s`;
const START_TIMEOUT_MS = 60_000;
const REQUEST_TIMEOUT_MS = 5_000;
const POLL_MS = 15;

/** A port that was free when it was picked may be taken before the server opens it. */
export const START_ATTEMPTS = 3;

/**
 * Resolves once workflows can be started and retention is set. Any number of processes may wait at once.
 * It asks the server's own HTTP port, so another Temporal that won the gRPC port is never mistaken for this one.
 */
export async function waitUntilReady(server: ServerProcess): Promise<void> {
  const deadline = performance.now() + START_TIMEOUT_MS;
  const writeFailure = watchWrites(server);
  for (;;) {
    const failure = await writeFailure();
    if (failure) throw new Error(failure);
    if (!isRunning(server)) throw new Error(`Temporal's dev server stopped as it started: ${exitReason(server)}`);
    if (await finishSetUp(server).catch(() => false)) break;
    if (performance.now() > deadline) {
      throw new Error(`Temporal's dev server (pid ${server.pid}) did not answer in ${START_TIMEOUT_MS / 1000} s.`);
    }
    await sleep(POLL_MS);
  }
  if (server.dbFile !== undefined) markDatabaseReady(server.dbFile);
}

async function finishSetUp(server: ServerProcess): Promise<boolean> {
  const update = await callNamespace(server, 'update', { config: { workflowExecutionRetentionTtl: RETENTION } });
  // Only the history service can answer that a workflow does not exist, and only once its shard is loaded. So a 404
  // shows that the server is ready.
  return update === 200 && (await callNamespace(server, `workflows/${randomUUID()}`)) === 404;
}

// Not with `fetch` or the global agent, either of which may have been pointed at a proxy.
function callNamespace({ httpPort }: ServerProcess, path: string, body?: object): Promise<number | undefined> {
  const url = `http://${LOOPBACK}:${httpPort}/api/v1/namespaces/default/${path}`;
  const options = { method: body ? 'POST' : 'GET', agent: false, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) };
  return new Promise((resolve, reject) => {
    request(url, options, (response) => resolve(response.resume().statusCode))
      .on('error', reject)
      .end(body && JSON.stringify(body));
  });
}

function exitReason({ logFile, dbFile }: ServerProcess): string {
  const lines = readFileSync(logFile, 'utf8').trim().split('\n');
  const reason = lines.findLast((line) => /^(Error|panic):/.test(line)) ?? lines.at(-1);
  return (reason?.slice(0, 400) || 'it gave no reason') + (dbFile === undefined ? '' : ` (its database is ${dbFile})`);
}
