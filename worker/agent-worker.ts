import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection, Worker, type WorkerOptions, type WorkerPlugin } from '@temporalio/worker';
import { DEFAULT_TASK_QUEUE } from '../protocol/public';
import { agentPlugin, type AgentPluginOptions } from './plugin';
import { LONGER_ISOLATE_TIMEOUT } from './sdk/isolate-execution-timeout';
import { containUncaughtErrors } from './uncaught-errors';
import { workflowCode } from './workflow-bundle';

/** The options of `createAgentWorker`: those of `agentPlugin`, and those of a Temporal worker. */
export type AgentWorkerOptions = AgentPluginOptions & Partial<Omit<WorkerOptions, 'workflowsPath' | 'workflowBundle'>>;

export const DEFAULTS = {
  taskQueue: DEFAULT_TASK_QUEUE,
  // Agents mostly wait on the network.
  maxConcurrentActivityTaskExecutions: 200,
  // After a crash, each conversation that the dead worker had cached waits this long for another worker. Temporal's
  // default is 10 s.
  stickyQueueScheduleToStartTimeout: '1s',
  // Docker allows 10 s to stop. In that time short calls finish, and the others move to another worker.
  shutdownGraceTime: '5s',
  // Temporal's default assumes small workflows, but a conversation holds its whole transcript in memory.
  maxCachedWorkflows: 500,
  ...LONGER_ISOLATE_TIMEOUT,
} satisfies WorkerOptions;

/**
 * A worker that serves only agents. With no `connection`, it connects by `TEMPORAL_ADDRESS` and Temporal's other
 * settings. An error that a tool leaves uncaught fails that tool's call, instead of ending the process.
 */
export async function createAgentWorker(options: AgentWorkerOptions): Promise<Worker> {
  const {
    agents,
    anthropic,
    channel,
    heartbeatInterval,
    maxConcurrentRequests,
    cacheBytes,
    searchAttributes,
    rollover,
    ...own
  } = options;
  const plugin = agentPlugin({
    agents,
    anthropic,
    channel,
    heartbeatInterval,
    maxConcurrentRequests,
    cacheBytes,
    searchAttributes,
    rollover,
  });
  const given = Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined));
  // Temporal does not allow a slot count together with a tuner.
  const defaults = own.tuner ? { ...DEFAULTS, maxConcurrentActivityTaskExecutions: undefined } : DEFAULTS;
  const worker = { ...defaults, ...given, ...(await workflowCode(own)), plugins: [...(own.plugins ?? []), plugin] };
  containUncaughtErrors();
  if (own.connection) return Worker.create(worker);

  const { connectionOptions, namespace } = loadClientConnectConfig();
  const connection = await NativeConnection.connect(connectionOptions);
  try {
    return await Worker.create({
      namespace,
      ...worker,
      connection,
      plugins: [closeConnectionPlugin(connection), ...worker.plugins],
    });
  } catch (error) {
    await connection.close();
    throw error;
  }
}

function closeConnectionPlugin(connection: NativeConnection): WorkerPlugin {
  return {
    name: 'durable-claude-connection',
    runWorker: (worker, next) => next(worker).finally(() => connection.close()),
  };
}
