// The faults that strike processes. Each ends with the fleet whole again.
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { HEARTBEAT_TIMEOUT_MS } from './agent';
import type { Fleet } from './fleet';
import type { Ledger } from './ledger';
import type { ProcessFault } from './plan';

const AIM_MS = 15_000;

/** Waits until a tool starts, so that the fault meets work in flight, and returns that tool's worker. */
export async function aim(fleet: Fleet, kind: ProcessFault): Promise<ChildProcess> {
  const tool = kind === 'SIGKILL' ? 'charge' : 'lookUp';
  const started = await once(fleet.tools, tool, { signal: AbortSignal.timeout(AIM_MS) }).catch(() => []);
  return [...fleet.workers].find((worker) => worker === started[0]) ?? ([...fleet.workers][0] as ChildProcess);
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
