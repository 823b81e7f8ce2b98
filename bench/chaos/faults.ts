// The faults that are injected into processes. After each one, the server and all workers are running again.
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { HEARTBEAT_TIMEOUT_MS } from './agent';
import type { Fleet } from './fleet';
import type { Ledger } from './ledger';
import type { ProcessFault } from './plan';

/**
 * Waits until a tool starts, so that the fault meets work in flight, and returns that tool's worker. Once `idle`
 * settles no tool will start, and any worker will do.
 */
export async function aim(fleet: Fleet, kind: ProcessFault, idle: Promise<unknown>): Promise<ChildProcess> {
  const tool = kind === 'SIGKILL' ? 'charge' : 'lookUp';
  const [busy] = await Promise.race([once(fleet.tools, tool), idle.then(() => [])]);
  return [...fleet.workers].find((worker) => worker === busy) ?? ([...fleet.workers][0] as ChildProcess);
}

export async function strike(fleet: Fleet, ledger: Ledger, kind: ProcessFault, worker: ChildProcess): Promise<void> {
  const hitsOne = kind.startsWith('SIG');
  ledger.write({ type: 'fault', kind, target: hitsOne ? `worker ${worker.pid}` : undefined });
  switch (kind) {
    case 'SIGKILL':
    case 'SIGTERM':
      await Promise.all([fleet.endWorker(worker, kind), fleet.startWorker()]);
      return;
    case 'SIGSTOP':
      worker.kill('SIGSTOP');
      // Long enough for the other worker to take its attempts over and finish them.
      await sleep(HEARTBEAT_TIMEOUT_MS * 2);
      worker.kill('SIGCONT');
      return;
    case 'Temporal restart':
      await fleet.killServer();
      return fleet.startServer();
    case 'deploy':
      fleet.release++;
      for (const old of Array.from(fleet.workers)) {
        await fleet.startWorker();
        await fleet.endWorker(old, 'SIGTERM');
      }
  }
}
