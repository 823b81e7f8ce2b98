// The workers that run inside a command.
/* oxlint-disable no-restricted-imports -- This is the file that other commands import late. */
import { once } from 'node:events';
import {
  DefaultLogger,
  makeTelemetryFilterString,
  NativeConnection,
  Runtime,
  type LogLevel,
  type Worker,
} from '@temporalio/worker';
import { createAgentWorker, createWorkflowWorker, type AgentWorkerOptions } from '../worker/agent-worker';
import { fail, hold, hurry } from './lifetime';
import { PASSING_IDENTITY } from './pollers';
import type { Session } from './session';
import type { Source } from './source';
import { printLog } from './terminal/log';

/** `debugMode` keeps workflows on the main thread, which spares a short command the second that a thread takes. */
const PASSING = { identity: PASSING_IDENTITY, debugMode: true };

let connecting: Promise<NativeConnection> | undefined;

/** The worker of `worker` and `dev`, which other commands rely on. */
export function startStandingWorker(
  session: Session,
  source: Source,
  options: Partial<AgentWorkerOptions>,
): Promise<Worker> {
  return startAgentWorker(session, source, options, 'INFO');
}

/** Runs tools and asks Claude, until the command exits. */
export function startPassingWorker(session: Session, source: Source, taskQueue: string): Promise<Worker> {
  return startAgentWorker(session, source, { ...PASSING, taskQueue }, 'ERROR');
}

/** Answers queries and takes decisions, but runs no tool and never asks Claude. */
export async function startReader(session: Session, taskQueue: string): Promise<Worker> {
  const connection = await (connecting ??= connect(session, 'ERROR'));
  const { namespace, source } = session;
  const dataConverter = source?.dataConverter;
  return run(await createWorkflowWorker({ ...PASSING, taskQueue, connection, namespace, dataConverter }));
}

async function startAgentWorker(
  session: Session,
  { agents, anthropic, dataConverter }: Source,
  options: Partial<AgentWorkerOptions>,
  logLevel: LogLevel,
): Promise<Worker> {
  const connection = await (connecting ??= connect(session, logLevel));
  const { namespace, isEmbedded } = session;
  const searchAttributes = isEmbedded || options.searchAttributes;
  return run(
    await createAgentWorker({ ...options, agents, anthropic, dataConverter, connection, namespace, searchAttributes }),
  );
}

function run(worker: Worker): Promise<Worker> {
  const running = worker.run().catch((error: unknown) => void fail(error));
  return hold(Promise.resolve(worker), async () => {
    if (worker.getState() === 'RUNNING') worker.shutdown();
    if (!hurry.aborted) await Promise.race([running, once(hurry, 'abort')]);
  });
}

function connect({ connectionOptions }: Session, level: LogLevel): Promise<NativeConnection> {
  const native = level === 'ERROR' ? level : 'WARN';
  try {
    Runtime.install({
      logger: new DefaultLogger(level, printLog),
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
