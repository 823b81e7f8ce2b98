// A server's tool list as tools that an agent can run.
import { setImmediate as yieldToEvents } from 'node:timers/promises';
import type { BetaTool } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import Ajv2020 from 'ajv/dist/2020';
import { assertObjectRoot, compileJsonSchema, type JsonSchema } from '../schema';
import type { Policy, Tool } from '../tool';
import { ToolError } from '../tool-error';
import { assertDistinctNames } from '../toolbox';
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
  // A gate on a misspelt or renamed tool would leave the real one open.
  const unknown = selection.named.find((name) => !offered.includes(name));
  if (unknown !== undefined) {
    throw new Error(`its settings name the tool "${unknown}", which it does not have. It has: ${offered.join(', ')}.`);
  }

  const tools: Tool[] = [];
  const dialect = new Ajv2020({ strict: false, logger: false });
  // Sorted, because a server's order can differ between its processes, and the prompt cache covers it.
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
  const shown = shownSchema(schema);
  assertObjectRoot(shown);
  if (!dialect.validateSchema(shown)) {
    throw new Error(`the API needs JSON Schema 2020-12: ${dialect.errorsText(dialect.errors, { dataVar: 'schema' })}`);
  }
  return {
    kind: 'tool',
    name,
    definition: { name, description: tool.description ?? tool.title, input_schema: shown as BetaTool.InputSchema },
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

/** The API refuses a union at the root. It moves into the description, and input is still checked against it. */
function shownSchema(given: JsonSchema): JsonSchema {
  const { $schema: _, oneOf, anyOf, allOf, ...schema } = given;
  if (!oneOf && !anyOf && !allOf) return schema;
  const rule = `The input must also match this schema: ${JSON.stringify({ oneOf, anyOf, allOf })}`;
  return { ...schema, description: typeof schema.description === 'string' ? `${schema.description}\n${rule}` : rule };
}

function needsTask({ execution }: ListedTool): boolean {
  return execution?.taskSupport === 'required';
}
