// Many tests make workers fail on purpose. What those log is kept, and shown only if the test fails.
import childProcess from 'node:child_process';
import { inspect } from 'node:util';
import { DefaultLogger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { isRuntimeConfigured } from '../../dist/worker/sdk/runtime-default-options';
import { afterTest } from './basics';

/** `environment.js` provides it. */
declare const testLog: string[];

/** Temporal's Rust core has a log of its own, where it warns of every task that a test fails on purpose. */
export const CORE_ERRORS = makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' });

/** Installs Temporal's runtime, unless the test file has installed its own. */
export function keepTemporalLogs() {
  if (isRuntimeConfigured()) return;
  const log = testLog;
  const logger = new DefaultLogger('ERROR', ({ message, meta }) => log.push(`${message} ${inspect(meta)}`));
  Runtime.install({ logger, telemetryOptions: { logging: { filter: CORE_ERRORS, forward: {} } } });
}

export function keepStderr(child) {
  const log = testLog;
  child.stderr.on('data', (data) => log.push(`Process ${child.pid}: ${String(data).trimEnd()}`));
  return child;
}

/** For processes that the code under test starts with this one's stderr, such as MCP servers. */
export function keepInheritedStderr() {
  const { spawn } = childProcess;
  const spy = jest.spyOn(childProcess, 'spawn').mockImplementation((command, args, options: any) => {
    if (options?.stdio?.[2] !== 'inherit') return spawn(command, args, options);
    return keepStderr(spawn(command, args, { ...options, stdio: options.stdio.with(2, 'pipe') }));
  });
  afterTest(() => spy.mockRestore());
}
