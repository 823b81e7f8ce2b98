import Anthropic from '@anthropic-ai/sdk';
import type { WorkerOptions, WorkerPlugin } from '@temporalio/worker';
import { createActivities } from '../activities';
import { hasBatches, NO_BATCHES } from '../activities/claude/batch';
import type { ClaudeClient, ClientFor } from '../activities/claude/client';
import { definitionOf } from '../activities/claude/definition';
import type { WorkerState } from '../activities/runtime/worker-state';
import { RequestLimiter } from '../activities/claude/request-limiter';
import { TranscriptCache } from '../activities/runtime/transcript-cache';
import { isAgent, familyOf } from '../agent/agent';
import { positiveInteger } from '../agent/definition-checks';
import { toMilliseconds, type Duration } from '../agent/duration';
import { checkHandOffs } from '../agent/hand-off';
import type { Agent } from '../agent/types';
import { localChannel } from '../channels/local';
import { checkChannel, type Channel } from '../protocol/channel';
import { DEFAULT_ROLLOVER } from '../protocol/limits';
import { announceVersioning } from './sdk/versioned-worker';
import { createSinks } from './sinks';

/** The options of `agentPlugin`. `createAgentWorker` takes them too. */
export interface AgentPluginOptions {
  /** The agents to serve. Their sub-agents, and the agents that they hand off to, are served too. */
  agents: readonly Agent[];
  /** A client, or a function that picks one for each request. Default: `new Anthropic()`, set up by its variables. */
  anthropic?: ClaudeClient | ClientFor;
  /** Carries live text and stops at once, with no heartbeats. Give clients the same one. */
  channel?: Channel;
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

const IN_PROCESS = localChannel();
const SDK_ACTIVITY_SLOTS = 100;
/** With lower limits, the handover alone could fill a new run and cause the next rollover. */
const MIN_ROLLOVER = { events: 20, bytes: 10_000 };

/**
 * Adds the agents' activities and one sink, all named `claudeAgent.*`, to a worker, and tells the agents' workflows if
 * the worker uses Worker Versioning. It changes nothing else.
 * The worker's workflows must include `export * from 'durable-claude/workflow'`.
 */
export function agentPlugin(options: AgentPluginOptions): WorkerPlugin {
  const agents = indexAgents(options.agents);
  checkBatches(agents, options.anthropic);
  const states: WorkerState[] = [];
  return {
    name: 'durable-claude',
    configureWorker(worker) {
      const state = createWorkerState(options, agents, worker);
      states.push(state);
      for (const agent of agents.values()) definitionOf(state, agent);
      return {
        ...worker,
        ...announceVersioning(worker),
        activities: { ...worker.activities, ...createActivities(state) },
        sinks: { ...worker.sinks, ...createSinks(state.stopHints) },
      };
    },
    async runWorker(worker, next) {
      // A plugin listed after this one may have added a codec.
      for (const state of states) state.sealed ||= isSealed(worker.options);
      try {
        await next(worker);
      } finally {
        const used = new Set([...agents.values()].flatMap(({ sources, tools }) => [...sources, ...tools]));
        await Promise.allSettled([...used].map(async (each) => each.close?.()));
      }
    },
  };
}

function indexAgents(given: readonly Agent[]): Map<string, Agent> {
  if (!Array.isArray(given) || given.length === 0 || !given.every(isAgent)) {
    throw new Error('agents must be a list of one or more agents made with defineAgent.');
  }
  const agents = new Map<string, Agent>();
  for (const agent of given.flatMap(familyOf)) {
    if ((agents.get(agent.name) ?? agent) !== agent) throw new Error(`Two agents are named "${agent.name}".`);
    agents.set(agent.name, agent);
  }
  checkHandOffs(agents);
  return agents;
}

function checkBatches(agents: Map<string, Agent>, anthropic: AgentPluginOptions['anthropic']): void {
  const batching = [...agents.values()].find(({ batch }) => batch);
  if (batching && typeof anthropic === 'object' && !hasBatches(anthropic))
    throw new Error(`Agent "${batching.name}": ${NO_BATCHES}`);
}

function createWorkerState(
  options: AgentPluginOptions,
  agents: WorkerState['agents'],
  worker: WorkerOptions,
): WorkerState {
  const slots = worker.maxConcurrentActivityTaskExecutions ?? SDK_ACTIVITY_SLOTS;
  const maxRequests = positiveInteger(options.maxConcurrentRequests ?? Math.ceil(slots / 2), 'maxConcurrentRequests');
  const { events = DEFAULT_ROLLOVER.events, bytes = DEFAULT_ROLLOVER.bytes } = options.rollover ?? {};
  if (!(
    events >= MIN_ROLLOVER.events &&
    bytes >= MIN_ROLLOVER.bytes &&
    events <= DEFAULT_ROLLOVER.events &&
    bytes <= DEFAULT_ROLLOVER.bytes
  )) {
    throw new Error(
      `rollover takes ${MIN_ROLLOVER.events} to ${DEFAULT_ROLLOVER.events} events, and ${MIN_ROLLOVER.bytes} to ${DEFAULT_ROLLOVER.bytes} bytes.`,
    );
  }
  const { heartbeatInterval, channel, anthropic } = options;
  let client = typeof anthropic === 'function' ? undefined : anthropic;
  return {
    agents,
    claude: () => (client ??= new Anthropic()),
    clientFor: typeof anthropic === 'function' ? anthropic : undefined,
    cache: new TranscriptCache(positiveInteger(options.cacheBytes ?? 128 * 2 ** 20, 'cacheBytes')),
    limiter: new RequestLimiter(maxRequests, Math.floor((slots - maxRequests) / 2)),
    heartbeatIntervalMs:
      heartbeatInterval === undefined ? undefined : toMilliseconds(heartbeatInterval, 'heartbeatInterval'),
    channel: checkChannel(channel),
    stopHints: channel ?? IN_PROCESS,
    rollover: { events, bytes },
    searchAttributes: options.searchAttributes ?? false,
    sealed: isSealed(worker),
  };
}

function isSealed({ dataConverter }: Pick<WorkerOptions, 'dataConverter'>): boolean {
  return Boolean(dataConverter?.payloadCodecs?.length || dataConverter?.payloadConverterPath);
}
