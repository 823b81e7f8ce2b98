// Converts a server's tool list into tools that an agent can run.
import { setImmediate as yieldToEvents } from 'node:timers/promises';
import type { BetaTool } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import Ajv2020 from 'ajv/dist/2020';
import { assertObjectRoot, compileJsonSchema, type JsonSchema } from '../schema';
import { ToolError } from '../tool-error';
import { assertDistinctNames } from '../toolbox';
import type { Policy, Tool } from '../types';
import { toContent } from './content';
import { exposedName } from './names';
import type { Selection } from './selection';
import type { ListedTool, Session } from './wire';

interface Server {
  name: string;
  selection: Selection;
  call: Session['call'];
}

export async function toTools(server: Server, listed: ListedTool[]): Promise<Tool[]> {
  const { selection } = server;
  assertDistinctNames(listed, 'of its tools');
  const offered = listed.map(({ name }) => name);
  // If an approval is set on a misspelt or renamed tool, the real tool would run without one.
  const unknown = selection.named.find((name) => !offered.includes(name));
  if (unknown !== undefined) {
    throw new Error(`its settings name the tool "${unknown}", which it does not have. It has: ${offered.join(', ')}.`);
  }

  const tools: Tool[] = [];
  const dialect = new Ajv2020({ strict: false, logger: false });
  // A server's processes may list tools in different orders, and a change of order would miss the prompt cache.
  for (const tool of listed.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    const policy = selection.policyOf(tool.name);
    if (!policy || (needsTask(tool) && !selection.named.includes(tool.name))) continue;
    try {
      tools.push(toTool(server, tool, policy, dialect));
    } catch (cause) {
      const fix = `Leave it out of tools, or hide it with perTool: { ${JSON.stringify(tool.name)}: false }.`;
      throw new Error(`its tool "${tool.name}" cannot be given to Claude (${(cause as Error).message}). ${fix}`, {
        cause,
      });
    }
    // Compiling hundreds of schemas in one go would hold up the worker's heartbeats.
    await yieldToEvents();
  }
  return tools;
}

function toTool(server: Server, tool: ListedTool, policy: Policy, dialect: Ajv2020): Tool {
  if (needsTask(tool)) throw new Error('it runs only as an MCP task');
  const name = exposedName(server.name, tool.name);
  const schema = { type: 'object', ...tool.inputSchema };
  const apiSchema = toApiSchema(schema);
  assertObjectRoot(apiSchema);
  if (!dialect.validateSchema(apiSchema)) {
    throw new Error(`the API needs JSON Schema 2020-12: ${dialect.errorsText(dialect.errors, { dataVar: 'schema' })}`);
  }
  return {
    kind: 'tool',
    name,
    definition: { name, description: tool.description ?? tool.title, input_schema: apiSchema as BetaTool.InputSchema },
    policy,
    parse: compileJsonSchema(schema),
    body: {
      async run(input, { signal }) {
        const result = await server.call(tool.name, input, signal);
        if (result.isError) throw new ToolError(toContent(result));
        return toContent(result);
      },
    },
  };
}

/**
 * The API rejects a union at the root of a schema, so we move it into the description. Input is still validated against
 * the whole schema.
 */
function toApiSchema(given: JsonSchema): JsonSchema {
  const { $schema: _, oneOf, anyOf, allOf, ...schema } = given;
  if (!oneOf && !anyOf && !allOf) return schema;
  const rule = `The input must also match this schema: ${JSON.stringify({ oneOf, anyOf, allOf })}`;
  return { ...schema, description: typeof schema.description === 'string' ? `${schema.description}\n${rule}` : rule };
}

function needsTask({ execution }: ListedTool): boolean {
  return execution?.taskSupport === 'required';
}
