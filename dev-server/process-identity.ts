import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Identifies one process. A pid alone does not, because the system reuses pids. */
export interface ProcessIdentity {
  pid: number;
  started: string;
}

/** Undefined if no process with this pid is running. */
export function identifyProcess(pid: number): ProcessIdentity | undefined {
  const started = process.platform === 'linux' ? startFromProc(pid) : startFromCommand(pid);
  return started ? { pid, started } : undefined;
}

export function isRunning({ pid, started }: ProcessIdentity): boolean {
  return identifyProcess(pid)?.started === started;
}

/** Resolves once the process is gone. Never signals a later owner of its pid. */
export async function killProcess(target: ProcessIdentity): Promise<void> {
  try {
    if (isRunning(target)) process.kill(target.pid, 'SIGKILL');
  } catch (error) {
    if (!isGone(error)) throw error;
  }
  while (isRunning(target)) await sleep(5);
}

// Slim Linux images have no `ps`. The fields are those of proc_pid_stat(5), counted from the state.
function startFromProc(pid: number): string | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, threads, ticksAfterBoot] = [fields[0], fields[17], fields[19]];
    // A zombie holds its ports and files until its last thread has ended.
    if (state === 'Z' && Number(threads) <= 1) return undefined;
    return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}/${ticksAfterBoot}`;
  } catch (error) {
    if (isGone(error)) return undefined;
    throw error;
  }
}

function startFromCommand(pid: number): string {
  const [command, args]: [string, string[]] =
    process.platform === 'win32'
      ? ['powershell', ['-NoProfile', '-Command', `(Get-Process -Id ${Number(pid)}).StartTime.ToFileTimeUtc()`]]
      : ['env', ['TZ=UTC', 'LC_ALL=C', 'ps', '-o', 'lstart=', '-p', String(pid)]];
  const { stdout, error } = spawnSync(command, args, { encoding: 'utf8', windowsHide: true });
  if (error) throw error;
  return stdout.trim();
}

function isGone(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === 'ESRCH' || code === 'ENOENT';
}
