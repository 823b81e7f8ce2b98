import type { AgentClient, Recording } from '../client';
import type { ReplayReport, ReplaySettings } from '../testing/replay/report';

export interface KnownAgent {
  name: string;
  /** The JSON Schema of its context, if it has one. */
  context?: Record<string, unknown>;
  /** Whether a conversation cannot start without a context. */
  needsContext: boolean;
  /** The JSON Schema of each external tool's result, by the tool's name. */
  results: Record<string, Record<string, unknown>>;
}

/** What the console needs from the command that serves it. */
export interface ConsoleOptions {
  /** New conversations start on its task queue. */
  agents: AgentClient;
  /** Lists the whole namespace. */
  everyTaskQueue: boolean;
  /** A client for the task queue that this conversation is on. */
  clientBeside(id: string): Promise<AgentClient>;
  /** Whether a worker polls this conversation's task queue. Throws if Temporal does not answer. */
  hasWorker(id: string): Promise<boolean>;
  /** Replays against the agents file. Absent without one. */
  replay?: (
    recording: Recording,
    settings: Pick<ReplaySettings, 'maxTokens' | 'onProgress' | 'signal'>,
  ) => Promise<ReplayReport>;
  /** As a test in the working folder would import it. */
  agentsFile?: string;
  knownAgents: KnownAgent[];
  port: number;
  readOnly: boolean;
  /** Decisions are recorded under this name. */
  user?: string;
  /** Shown on every screen. */
  notice?: string;
  namespace: string;
  /** The address of the namespace's workflows in Temporal's UI. */
  workflowsUrl?: string;
}
