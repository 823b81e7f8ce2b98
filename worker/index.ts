export type { ClaudeClient } from '../activities/claude/client';
export { createAgentWorker } from './agent-worker';
export type { AgentWorkerOptions } from './agent-worker';
export { agentPlugin } from './plugin';
export type { AgentPluginOptions } from './plugin';
