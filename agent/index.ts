export { defineAgent } from './agent';
export { mcpServer } from './mcp/server';
export { fromRunnableTool } from './runnable-tool';
export { subAgent } from './sub-agent';
export { defineTool } from './tool';
export type { ToolOptions } from './tool';
export { ToolError } from './tool-error';
export type { Agent, AgentOptions, Tool, ToolCall } from './types';
