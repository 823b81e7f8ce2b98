import { readdirSync, readFileSync } from 'node:fs';

const TICKS_PER_SECOND = 100;

/** The CPU seconds that a process and its children have used. Only Linux says. */
export function serverCpuSeconds(pid: number): number {
  if (process.platform !== 'linux') return NaN;
  let ticks = 0;
  for (const name of readdirSync('/proc').filter((entry) => /^\d+$/.test(entry))) {
    const fields = statOf(name);
    if (Number(name) !== pid && fields[1] !== pid) continue;
    for (const used of fields.slice(11, 15)) ticks += used;
  }
  return ticks / TICKS_PER_SECOND;
}

/** The fields of proc_pid_stat(5), counted from the state. None if the process has just ended. */
function statOf(pid: string): number[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    return stat
      .slice(stat.lastIndexOf(')') + 2)
      .split(' ')
      .map(Number);
  } catch {
    return [];
  }
}
