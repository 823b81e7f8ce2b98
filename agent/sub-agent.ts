import { isAgent } from './agent';
import { defineTool, type ToolPolicy } from './tool';
import type { Agent, Tool } from './types';

interface SubAgentOptions extends Pick<ToolPolicy<{ task: string }>, 'approval'> {
  /** Tells Claude when to hand work to this agent. */
  description: string;
  /** Default: the agent's name. */
  name?: string;
}

const TASK_SCHEMA = {
  type: 'object',
  properties: {
    task: { type: 'string', description: 'The whole task. The agent sees nothing else of this conversation.' },
  },
  required: ['task'],
};

/** Turns an agent into a tool for another agent. Each call runs as a child workflow with the caller's context. */
export function subAgent<ContextInput>(
  agent: Agent<ContextInput>,
  options: SubAgentOptions,
): Tool<unknown, ContextInput> {
  if (!isAgent(agent)) throw new Error('subAgent takes an agent that was made with defineAgent.');
  const { name = agent.name, ...rest } = options;
  const tool = defineTool({ ...rest, name, input_schema: TASK_SCHEMA, run: () => undefined });
  return { ...tool, context: agent.context, body: { agent } };
}
