import type Anthropic from '@anthropic-ai/sdk';
import { reject, Rejection } from '../errors';
import { limitsOf } from './models';
import { checkInputSchema, checkStrictSchemas } from './schemas';
import type { FakeRequest } from '../script';
import type { Located } from './turns';

type Tool = Anthropic.Beta.BetaToolUnion;

const MAX_STRICT_TOOLS = 20;

export function isCustomTool(tool: Tool): tool is Anthropic.Beta.BetaTool {
  return !tool.type || tool.type === 'custom';
}

export function checkTools(request: FakeRequest): void {
  const tools = request.tools ?? [];
  const names = tools.flatMap((tool) => ('name' in tool ? [tool.name] : []));
  if (new Set(names).size < names.length) reject('tools', 'Tool names must be unique.');
  if (tools.length > 0 && tools.every((tool) => 'defer_loading' in tool && tool.defer_loading)) {
    throw new Rejection('At least one tool must have defer_loading=false. All tools cannot be deferred.');
  }

  const strict: Parameters<typeof checkStrictSchemas>[0] = [];
  for (const [index, tool] of tools.entries()) {
    if (!isCustomTool(tool)) continue;
    const path = `tools.${index}.custom`;
    checkInputSchema(tool.input_schema, `${path}.input_schema`);
    if (tool.strict) strict.push([tool.input_schema, path]);
    checkProgrammaticTool(tool, path, request.tool_choice);
  }
  if (strict.length > MAX_STRICT_TOOLS) {
    throw new Rejection(
      `Too many strict tools (${strict.length}). The maximum number of strict tools supported is ${MAX_STRICT_TOOLS}. ` +
        'Try reducing the number of tools marked as strict.',
    );
  }
  const format = request.output_config?.format;
  if (format) strict.push([format.schema, 'output_config.format.schema']);
  checkStrictSchemas(strict, request.model);
  checkToolChoice(request, names);
}

/** The tools of an MCP toolset are not in the request, so with one of those any name passes. */
export function checkToolReferences({ tools = [] }: FakeRequest, blocks: Located[]): void {
  if (tools.some(({ type }) => type === 'mcp_toolset')) return;
  const references = blocks.flatMap(([block]): { tool_name: string }[] => {
    if (block.type === 'tool_search_tool_result' && 'tool_references' in block.content)
      return block.content.tool_references;
    return 'tool_name' in block ? [block as { tool_name: string }] : [];
  });
  const lost = references.find(({ tool_name }) => !tools.some((tool) => 'name' in tool && tool.name === tool_name));
  if (lost) throw new Rejection(`Tool reference '${lost.tool_name}' not found in available tools`);
}

function checkProgrammaticTool(tool: Anthropic.Beta.BetaTool, path: string, choice: FakeRequest['tool_choice']): void {
  const callers = tool.allowed_callers ?? [];
  if (callers.every((caller) => caller === 'direct')) return;
  if (tool.strict) reject(path, 'a tool that code execution can call cannot be strict');
  if (choice && choice.type !== 'none' && choice.disable_parallel_tool_use) {
    reject('tool_choice.disable_parallel_tool_use', 'is not supported with programmatic tool calling');
  }
  if (choice?.type === 'tool' && choice.name === tool.name && !callers.includes('direct')) {
    reject('tool_choice', `${tool.name} cannot be forced, because only code execution can call it`);
  }
}

function checkToolChoice({ tool_choice: choice, model, thinking }: FakeRequest, names: string[]): void {
  if (choice?.type !== 'any' && choice?.type !== 'tool') return;
  if (!limitsOf(model).forcedToolChoice)
    reject('tool_choice', 'type "tool" and "any" are not supported for this model.');
  if (thinking?.type === 'enabled')
    throw new Rejection('Thinking may not be enabled when tool_choice forces tool use.');
  if (choice.type === 'tool' && !names.includes(choice.name)) {
    reject('tool_choice.name', `no tool is named ${choice.name}`);
  }
}
