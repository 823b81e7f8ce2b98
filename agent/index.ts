export { defineAgent } from './agent';
export type { Agent, AgentOptions } from './agent';
export { mcpServer } from './mcp/server';
export { fromRunnableTool } from './runnable-tool';
export { subAgent } from './sub-agent';
export { defineTool } from './tool';
export type { Tool, ToolCall, ToolOptions } from './tool';
export { ToolError } from './tool-error';
