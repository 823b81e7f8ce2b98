import { IllegalStateError } from '@temporalio/common';
import {
  makeTelemetryFilterString,
  Runtime,
  type LogEntry,
  type LogLevel,
  type RuntimeOptions,
} from '@temporalio/worker';
import { LoggerWithoutReloads } from './sdk/late-query';
import { isRuntimeConfigured } from './sdk/runtime-default-options';

/** Lowers Temporal's logging, unless the program has already set up the runtime its own way. */
export function quietRuntime(
  level: LogLevel,
  { log, ...options }: { log?: (entry: LogEntry) => void } & Pick<RuntimeOptions, 'shutdownSignals'> = {},
): void {
  if (isRuntimeConfigured()) return;
  const native = level === 'ERROR' ? level : 'WARN';
  try {
    Runtime.install({
      ...options,
      logger: new LoggerWithoutReloads(level, log),
      telemetryOptions: {
        logging: { filter: makeTelemetryFilterString({ core: native, other: native }), forward: {} },
      },
    });
  } catch (error) {
    if (!(error instanceof IllegalStateError)) throw error;
  }
}
