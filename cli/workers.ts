// The workers that run inside a command. Temporal's worker is slow to load, so it is imported late.
import { once } from 'node:events';
import { inspect } from 'node:util';
import type { LogEntry, LogLevel, NativeConnection, Worker } from '@temporalio/worker';
import type { AgentWorkerOptions } from '../worker';
import { fail, hold, hurry } from './lifetime';
import { PASSING_IDENTITY } from './pollers';
import type { Session } from './session';
import type { Source } from './source';
import { note } from './terminal/output';

let connecting: Promise<NativeConnection> | undefined;

/** Runs tools and asks Claude, until the command exits. */
export async function startAgentWorker(
  session: Session,
  { agents, anthropic, dataConverter }: Source,
  options: Partial<AgentWorkerOptions>,
  logLevel: LogLevel = 'ERROR',
): Promise<Worker> {
  const connection = await (connecting ??= connect(session, logLevel));
  const { createAgentWorker } = await import('../worker/agent-worker.js');
  const { namespace, isEmbedded } = session;
  const searchAttributes = isEmbedded || options.searchAttributes;
  return run(
    await createAgentWorker({ ...options, agents, anthropic, dataConverter, connection, namespace, searchAttributes }),
  );
}

/** Answers queries and takes decisions, but runs no tool and never asks Claude. */
export async function startReader(session: Session, taskQueue: string): Promise<void> {
  const connection = await (connecting ??= connect(session, 'ERROR'));
  const { createWorkflowWorker } = await import('../worker/agent-worker.js');
  const { namespace, source } = session;
  const options = {
    taskQueue,
    connection,
    namespace,
    dataConverter: source?.dataConverter,
    identity: PASSING_IDENTITY,
  };
  await run(await createWorkflowWorker(options));
}

async function run(worker: Worker): Promise<Worker> {
  const running = worker.run().catch((error: unknown) => void fail(error));
  return hold(Promise.resolve(worker), async () => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    if (!hurry.aborted) await Promise.race([running, once(hurry, 'abort')]);
  });
}

async function connect({ connectionOptions }: Session, level: LogLevel): Promise<NativeConnection> {
  const { DefaultLogger, makeTelemetryFilterString, NativeConnection, Runtime } = await import('@temporalio/worker');
  const native = level === 'ERROR' ? level : 'WARN';
  try {
    Runtime.install({
      logger: new DefaultLogger(level, log),
      telemetryOptions: {
        logging: { filter: makeTelemetryFilterString({ core: native, other: native }), forward: {} },
      },
      // Ctrl-C in a chat stops the turn, not the worker.
      shutdownSignals: [],
    });
  } catch (error) {
    // The agents file has installed its own, for metrics or logs.
    if ((error as Error).name !== 'IllegalStateError') throw error;
  }
  return NativeConnection.connect(connectionOptions);
}

function log({ level, message, meta }: LogEntry): void {
  const details = meta ? ` ${inspect(meta, { breakLength: Infinity })}` : '';
  note(`${new Date().toISOString()} ${level} ${message}${details}`);
}
