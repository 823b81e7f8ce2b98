import type { WorkerOptions } from '@temporalio/worker';
import { z } from 'zod';
import type { ClaudeClient, ClientFor } from '../activities/claude/client';
import { isAgent } from '../agent/agent';
import type { Agent } from '../agent/types';
import { channel, count, duration, satisfying, store, type Duration } from '../options/values';
import type { Channel } from '../protocol/channel';
import { DEFAULT_ROLLOVER } from '../protocol/limits';
import type { Store } from '../protocol/store';

/** The options of `agentPlugin`. `createAgentWorker` takes them too. */
export interface AgentPluginOptions {
  /** The agents to serve. Their sub-agents, and the agents that they hand off to, are served too. */
  agents: readonly Agent[];
  /** A client, or a function that picks one for each request. Default: `new Anthropic()`, set up by its variables. */
  anthropic?: ClaudeClient | ClientFor;
  /** Carries live text and stops at once, with no heartbeats. Give clients the same one. */
  channel?: Channel;
  /** Keeps each conversation's history, beyond Temporal's retention. Give every worker and client the same one. */
  store?: Store;
  /**
   * How often every request publishes its text in a heartbeat, and every call asks whether it was stopped. Hosted
   * Temporal bills heartbeats. Default: a second for text that someone may be watching, and otherwise up to four.
   */
  heartbeatInterval?: Duration;
  /** The most Claude requests in flight on this worker. Default: half of its activity slots. */
  maxConcurrentRequests?: number;
  /** Memory for cached transcripts. Default: 128 MB. */
  cacheBytes?: number;
  /** Sets `ClaudeAgentName`, `ClaudeAgentStatus` and `ClaudeAgentOwner`. Register them first, or workflows can stall. */
  searchAttributes?: boolean;
  /** How much a run's history may grow before it continues as new. Default: 4,000 events or 4 MB. */
  rollover?: {
    /** From 20 to 4,000. */
    events?: number;
    /** From 10,000 to 4 MB. */
    bytes?: number;
  };
}

type TemporalOptions = Partial<Omit<WorkerOptions, 'workflowsPath' | 'workflowBundle'>>;

/** The options of `createAgentWorker`: those of `agentPlugin`, and those of a Temporal worker. */
export type AgentWorkerOptions = AgentPluginOptions & TemporalOptions;

function between(least: number, most: number): z.ZodDefault<z.ZodNumber> {
  const requirement = `must be from ${least} to ${most}`;
  return z.number().min(least, requirement).max(most, requirement).default(most);
}

export const pluginOptions = z.strictObject({
  agents: satisfying<readonly Agent[]>(
    'a list of one or more agents made with defineAgent',
    (given) => Array.isArray(given) && given.length > 0 && given.every(isAgent),
  ),
  anthropic: satisfying<ClaudeClient | ClientFor>(
    'a client of the Anthropic SDK, or a function that returns one',
    (given) => typeof given === 'function' || typeof Object(given).beta?.messages === 'object',
  ).optional(),
  channel: channel.optional(),
  store: store.optional(),
  heartbeatInterval: duration.optional(),
  maxConcurrentRequests: count.optional(),
  cacheBytes: count.default(128 * 2 ** 20),
  searchAttributes: z.boolean().default(false),
  // With lower limits, the handover alone could fill a new run and cause the next rollover.
  rollover: z
    .strictObject({ events: between(20, DEFAULT_ROLLOVER.events), bytes: between(10_000, DEFAULT_ROLLOVER.bytes) })
    .prefault({}),
} satisfies Record<keyof AgentPluginOptions, z.ZodType>);

/** Temporal checks the value. But it ignores a name that it does not know, such as a misspelt `dataConverter`. */
const forTemporal = z.unknown().optional();

export const workerOptions = pluginOptions.extend({
  connection: forTemporal,
  identity: forTemporal,
  buildId: forTemporal,
  useVersioning: forTemporal,
  workerDeploymentOptions: forTemporal,
  namespace: forTemporal,
  taskQueue: forTemporal,
  activities: forTemporal,
  patchActivationCallback: forTemporal,
  nexusServices: forTemporal,
  shutdownGraceTime: forTemporal,
  shutdownForceTime: forTemporal,
  dataConverter: forTemporal,
  codecHeaders: forTemporal,
  tuner: forTemporal,
  maxConcurrentActivityTaskExecutions: forTemporal,
  maxConcurrentLocalActivityExecutions: forTemporal,
  maxConcurrentNexusTaskExecutions: forTemporal,
  enableNonLocalActivities: forTemporal,
  disablePayloadErrorLimit: forTemporal,
  maxActivitiesPerSecond: forTemporal,
  maxTaskQueueActivitiesPerSecond: forTemporal,
  maxEagerActivityReservationsPerWorkflowTask: forTemporal,
  maxConcurrentWorkflowTaskExecutions: forTemporal,
  nonStickyToStickyPollRatio: forTemporal,
  maxConcurrentWorkflowTaskPolls: forTemporal,
  workflowTaskPollerBehavior: forTemporal,
  activityTaskPollerBehavior: forTemporal,
  nexusTaskPollerBehavior: forTemporal,
  maxConcurrentActivityTaskPolls: forTemporal,
  maxConcurrentNexusTaskPolls: forTemporal,
  stickyQueueScheduleToStartTimeout: forTemporal,
  maxCachedWorkflows: forTemporal,
  payloadCache: forTemporal,
  workflowThreadPoolSize: forTemporal,
  maxHeartbeatThrottleInterval: forTemporal,
  defaultHeartbeatThrottleInterval: forTemporal,
  interceptors: forTemporal,
  plugins: forTemporal,
  sinks: forTemporal,
  workflowFailureErrorTypes: forTemporal,
  enableSDKTracing: forTemporal,
  showStackTraceSources: forTemporal,
  debugMode: forTemporal,
  reuseV8Context: forTemporal,
  bundlerOptions: forTemporal,
  isolateExecutionTimeout: forTemporal,
} satisfies Record<keyof TemporalOptions | 'isolateExecutionTimeout', z.ZodType>);
