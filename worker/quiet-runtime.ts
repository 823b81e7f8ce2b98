import { IllegalStateError } from '@temporalio/common';
import { makeTelemetryFilterString, Runtime, type LogLevel } from '@temporalio/worker';
import { LoggerWithoutReloads } from './sdk/late-query';
import { isRuntimeConfigured } from './sdk/runtime-default-options';

/** Lowers Temporal's logging, unless the program has already set up the runtime its own way. */
export function quietRuntime(level: LogLevel): void {
  if (isRuntimeConfigured()) return;
  try {
    Runtime.install({
      logger: new LoggerWithoutReloads(level),
      telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: level, other: level }), forward: {} } },
    });
  } catch (error) {
    if (!(error instanceof IllegalStateError)) throw error;
  }
}
