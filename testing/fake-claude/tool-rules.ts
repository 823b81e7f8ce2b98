import { reject } from './errors';
import { checkStrictSchema } from './schema-rules';
import type { FakeRequest } from './script';

const MAX_STRICT_TOOLS = 20;
const REJECTS_FORCED_CHOICE = /^claude-((sonnet|opus)-5-[56]|fable-5-1)\b/;

export function checkTools(request: FakeRequest): void {
  const names = new Set<string>();
  let strictTools = 0;
  for (const [index, tool] of (request.tools ?? []).entries()) {
    const path = `tools.${index}`;
    if ('name' in tool) {
      if (names.has(tool.name)) reject(`${path}.name`, `tool names must be unique, but ${tool.name} is used again`);
      names.add(tool.name);
    }
    if (tool.type && tool.type !== 'custom') continue;
    if (!/^[\w-]{1,64}$/.test(tool.name ?? '')) reject(`${path}.name`, 'must be 1 to 64 letters, digits, _ or -');
    const schema = tool.input_schema;
    if (schema?.type !== 'object') reject(`${path}.input_schema.type`, 'must be "object"');
    for (const keyword of ['oneOf', 'allOf', 'anyOf']) {
      if (keyword in schema) reject(`${path}.input_schema`, `${keyword} is not supported at the top level`);
    }
    if (!tool.strict) continue;
    if (++strictTools > MAX_STRICT_TOOLS) reject(path, `at most ${MAX_STRICT_TOOLS} tools can be strict`);
    checkStrictSchema(schema, `${path}.input_schema`, request.model);
  }
  const format = request.output_config?.format;
  if (format) checkStrictSchema(format.schema, 'output_config.format.schema', request.model);
  checkToolChoice(request, names);
}

function checkToolChoice({ tool_choice: choice, model, thinking }: FakeRequest, names: Set<string>): void {
  if (choice?.type !== 'any' && choice?.type !== 'tool') return;
  if (REJECTS_FORCED_CHOICE.test(model)) reject('tool_choice', `${model} cannot be forced to use a tool`);
  if (thinking?.type === 'enabled') reject('tool_choice', 'tool use cannot be forced with a thinking budget');
  if (choice.type === 'tool' && !names.has(choice.name)) reject('tool_choice.name', `no tool is named ${choice.name}`);
}
