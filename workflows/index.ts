export { claudeAgentCarrier } from './carrier';
export { claudeAgent } from './claude-agent';
export type { AgentInput, TurnResult } from './protocol';
export { runAgent } from './run-agent';
export { AgentError } from './shared/agent-error';
