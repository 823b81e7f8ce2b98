// A child process's end of child.ts.
import { startProfiles, type Profiles } from './profiler';

export type Handlers = Record<string, (...args: never[]) => unknown>;
export type Call = { id: number; name: string; args: unknown[] };
export type Return = { id: number; value?: unknown; error?: string };

/** What every child answers. */
export type ProcessCalls = {
  /** The peak is that of resident memory since the last call. */
  usage(): { cpuSeconds: number; peakBytes: number };
  startProfiles(): Promise<void>;
  stopProfiles(): Promise<Profiles> | undefined;
};

const SAMPLE_MS = 100;

export function answerCalls<Own extends Handlers>(own: Own): void {
  let stopProfiles: (() => Promise<Profiles>) | undefined;
  // Sampled, because the kernel's own peak cannot be reset, and starts at the parent's.
  let peak = 0;
  const sample = (): number => (peak = Math.max(peak, process.memoryUsage.rss()));
  setInterval(sample, SAMPLE_MS);

  const common: ProcessCalls = {
    usage() {
      const { user, system } = process.cpuUsage();
      const peakBytes = sample();
      peak = 0;
      return { cpuSeconds: (user + system) / 1e6, peakBytes };
    },
    startProfiles: async () => void (stopProfiles = await startProfiles()),
    stopProfiles: () => stopProfiles?.(),
  };
  const handlers: Handlers = { ...own, ...common };

  async function answer({ id, name, args }: Call): Promise<Return> {
    try {
      return { id, value: await handlers[name]!(...(args as never[])) };
    } catch (error) {
      return { id, error: (error as Error).stack ?? String(error) };
    }
  }
  process.on('message', (call: Call) => void answer(call).then((result) => process.send?.(result)));
  // Temporal's native threads can hold up an ordinary exit.
  process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
}
