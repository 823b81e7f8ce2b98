// However a command ends, its workers finish their work and its lease on the embedded server is released.
import { constants } from 'node:os';
import { CommanderError } from 'commander';
import { messageOf, UsageError } from './errors';
import { muteOutput, note } from './terminal/output';

type Signal = 'SIGINT' | 'SIGTERM' | 'SIGHUP';

/** npm forwards a Ctrl-C that the terminal has already delivered, so two signals this close together count as one. */
const DUPLICATE_SIGNAL_MS = 250;

/** Running calls get 5 seconds to finish, and are then aborted. */
const CALLS_END_MS = 6000;

const cleanUps: (() => unknown)[] = [];
const forceExit = new AbortController();
let exiting: Promise<never> | undefined;
let respond = exitBySignal;

/** Aborts when an exit must wait for workers no longer, as at a second signal. */
export const forcedExit: AbortSignal = forceExit.signal;

/** Releases a resource on exit, even if it is still being acquired then. Resources are released in reverse order. */
export function releaseOnExit<T>(acquiring: Promise<T>, release: (resource: T) => unknown): Promise<T> {
  cleanUps.push(() => acquiring.then(release, () => {}));
  return acquiring;
}

export function exit(code: number): Promise<never> {
  return (exiting ??= cleanUpAndExit(code));
}

export function fail(error: unknown): Promise<never> {
  if (error instanceof CommanderError) return exit(error.exitCode === 0 ? 0 : 2);
  // Work that an exit interrupts also fails, and that is not worth reporting.
  if (!exiting) note(`error: ${messageOf(error)}`);
  return exit(error instanceof UsageError ? 2 : 1);
}

/** Without its server a worker never finishes, since it cannot hand in its results. It only logs that it cannot. */
export function failWithoutServer(message: string): void {
  if (!exiting) note(`error: ${message}`);
  muteOutput();
  setTimeout(() => forceExit.abort(), CALLS_END_MS);
  void exit(1);
}

export function exitBySignal(signal: Signal): void {
  muteOutput();
  void exit(128 + constants.signals[signal]);
}

/** Replaces what a signal does. */
export function onSignal(handler: (signal: Signal) => void): void {
  respond = handler;
}

export function handleSignals(): void {
  let lastAt = -Infinity;
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      if (performance.now() - lastAt < DUPLICATE_SIGNAL_MS) return;
      lastAt = performance.now();
      if (exiting) forceExit.abort();
      else respond(signal);
    });
  }
  process.on('uncaughtException', (error) => void fail(error));
  // A reader such as `head` may leave early.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => void (error.code === 'EPIPE' ? exit(0) : fail(error)));
  process.stderr.on('error', () => {});
}

async function cleanUpAndExit(code: number): Promise<never> {
  for (let cleanUp = cleanUps.pop(); cleanUp; cleanUp = cleanUps.pop()) {
    try {
      await cleanUp();
    } catch (error) {
      note(`warning: ${messageOf(error)}`);
    }
  }
  for (const stream of [process.stdout, process.stderr]) await new Promise((flushed) => stream.write('', flushed));
  process.exit(code);
}
