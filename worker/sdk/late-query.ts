// The guard in `workflows/sdk/late-query.ts` fails a task or a query on purpose, and Temporal logs that as an error.
// Delete this file together with the guard.
import { DefaultLogger, type LogLevel, type LogMetadata } from '@temporalio/worker';
import { RELOADING } from '../../protocol/sdk/late-query';

/** Leaves out the guard's failures, since nobody need act on them. */
export class LoggerWithoutReloads extends DefaultLogger {
  override log(level: LogLevel, message: string, meta?: LogMetadata): void {
    // The worker passes the error itself, and its Rust core passes the failure as text.
    const reason: unknown = (meta?.error as Error | undefined)?.message ?? meta?.failure;
    if (typeof reason !== 'string' || !reason.includes(RELOADING)) super.log(level, message, meta);
  }
}
