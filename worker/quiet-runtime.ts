import { IllegalStateError } from '@temporalio/common';
import { DefaultLogger, makeTelemetryFilterString, Runtime, type LogLevel } from '@temporalio/worker';

/** Lowers Temporal's logging, unless the program has already set up the runtime its own way. */
export function quietRuntime(level: LogLevel): void {
  // A runtime shuts down with its last connection. Installing another would drop the options it left behind.
  if (Object.keys(Runtime.defaultOptions).length > 0) return;
  try {
    Runtime.install({
      logger: new DefaultLogger(level),
      telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: level, other: level }), forward: {} } },
    });
  } catch (error) {
    if (!(error instanceof IllegalStateError)) throw error;
  }
}
