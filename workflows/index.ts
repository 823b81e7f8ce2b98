export { AgentError } from '../protocol/agent-error';
export type { AgentInput } from '../protocol/internal/input';
export type { TurnResult } from '../protocol/public';
export { claudeAgentCarrier } from './carrier';
export { claudeAgent } from './claude-agent';
export { runAgent } from './run-agent';
