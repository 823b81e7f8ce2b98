import { loadClientConnectConfig } from '@temporalio/envconfig';
import { NativeConnection, Worker, type WorkerOptions, type WorkerPlugin } from '@temporalio/worker';
import type { Activities } from '../protocol/internal/activities';
import { DEFAULT_TASK_QUEUE } from '../protocol/public';
import { agentPlugin, type AgentPluginOptions } from './plugin';
import { workflowCode } from './workflow-bundle';

export type AgentWorkerOptions = AgentPluginOptions & Partial<Omit<WorkerOptions, 'workflowsPath' | 'workflowBundle'>>;

const DEFAULTS = {
  taskQueue: DEFAULT_TASK_QUEUE,
  // Agents mostly wait on the network.
  maxConcurrentActivityTaskExecutions: 200,
  // After a crash, every conversation that the dead worker had cached waits this long. Temporal's default is 10 s.
  stickyQueueScheduleToStartTimeout: '1s',
  // Short calls finish, and the rest move to another worker, within the 10 s that Docker allows.
  shutdownGraceTime: '5s',
  // Temporal sizes this cache for workflows that hold little, and a conversation holds its transcript.
  maxCachedWorkflows: 500,
  // Temporal takes any 5 s stall inside workflow code for an endless loop, and Node can crash when such code
  // is interrupted (nodejs/node#38503). The SDK reads this option, but leaves it out of `WorkerOptions`.
  isolateExecutionTimeout: '60s',
} satisfies WorkerOptions & { isolateExecutionTimeout: string };

/** A worker that serves only agents. With no `connection`, it connects by `TEMPORAL_ADDRESS` and the rest. */
export async function createAgentWorker(options: AgentWorkerOptions): Promise<Worker> {
  const {
    agents,
    anthropic,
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
    heartbeatInterval,
    maxConcurrentRequests,
    cacheBytes,
    searchAttributes,
    rollover,
  });
  const given = Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined));
  // Temporal refuses a slot count beside a tuner.
  const defaults = own.tuner ? { ...DEFAULTS, maxConcurrentActivityTaskExecutions: undefined } : DEFAULTS;
  const worker = { ...defaults, ...given, ...(await workflowCode(own)), plugins: [...(own.plugins ?? []), plugin] };
  if (own.connection) return Worker.create(worker);

  const { connectionOptions, namespace } = loadClientConnectConfig();
  const connection = await NativeConnection.connect(connectionOptions);
  try {
    return await Worker.create({ namespace, ...worker, connection, plugins: [closing(connection), ...worker.plugins] });
  } catch (error) {
    await connection.close();
    throw error;
  }
}

/** Answers queries, signals and updates. It runs no tool and asks Claude nothing. */
export async function createWorkflowWorker(
  options: Pick<WorkerOptions, 'connection' | 'taskQueue' | 'namespace' | 'dataConverter' | 'identity' | 'debugMode'>,
): Promise<Worker> {
  const { stickyQueueScheduleToStartTimeout } = DEFAULTS;
  // A local tool runs wherever its workflow task does, so here it has to be handed on.
  const activities: Partial<Activities> = { 'claudeAgent.tool': async () => ({ value: { type: 'not_local' } }) };
  return Worker.create({
    stickyQueueScheduleToStartTimeout,
    activities,
    enableNonLocalActivities: false,
    ...options,
    ...(await workflowCode(options)),
  });
}

function closing(connection: NativeConnection): WorkerPlugin {
  return {
    name: 'durable-claude-connection',
    runWorker: (worker, next) => next(worker).finally(() => connection.close()),
  };
}
