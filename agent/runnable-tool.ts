import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { defining } from './definition-checks';
import { toDraft2020 } from './json-schema';
import { assertToolSchema, compileJsonSchema, type JsonSchema, type Parsed } from './schema';
import { resolvePolicy, type ToolPolicy } from './tool';
import type { Tool } from './types';

/** The shape of `betaZodTool`, `betaTool`, `betaMemoryTool` and the SDK's file tools. */
interface RunnableTool<Input> {
  name: string;
  type?: string | null;
  parse(input: unknown): Input;
  run(input: Input, context?: never): unknown;
  close?(): unknown;
}

/** Adapts one of the Anthropic SDK's runnable tools. */
export function fromRunnableTool<Input>(runnable: RunnableTool<Input>, policy: ToolPolicy<Input> = {}): Tool {
  if (Array.isArray(runnable)) {
    throw new Error('fromRunnableTool takes one tool. For a list: tools.map((tool) => fromRunnableTool(tool)).');
  }
  const { name, type } = runnable;
  if (!name && type?.includes('toolset')) throw new Error(`Toolsets such as ${type} are not supported.`);
  return defining('Tool', name, () => {
    if (typeof runnable.parse !== 'function' || typeof runnable.run !== 'function') {
      throw new Error('fromRunnableTool needs parse and run functions, as betaZodTool and betaTool give.');
    }
    // JSON keeps the API's fields and leaves the functions behind.
    const definition = JSON.parse(JSON.stringify(runnable)) as BetaToolUnion & { input_schema?: JsonSchema };
    // The API's own tools, such as memory, have no schema.
    let validate = (value: unknown): Parsed => ({ value });
    if (definition.input_schema) {
      assertToolSchema(definition.input_schema);
      const schema = toDraft2020(definition.input_schema);
      // `betaTool` validates nothing, so its schema is checked here.
      validate = compileJsonSchema(schema);
      // This keeps the null `properties` and `required` of the SDK's `mcpTool`, which the API accepts.
      Object.assign(definition.input_schema, schema);
    }
    return {
      kind: 'tool',
      name,
      definition,
      policy: resolvePolicy(policy as ToolPolicy),
      parse(input) {
        try {
          const value = runnable.parse(input);
          return value === input ? validate(value) : { value };
        } catch (error) {
          return { error: error instanceof Error ? error.message : String(error) };
        }
      },
      body: {
        run(input, { callId, signal }) {
          const toolUse = { type: 'tool_use', id: callId, name, input };
          return runnable.run(input as Input, { toolUse, toolUseBlock: toolUse, signal } as never);
        },
      },
      ...(runnable.close && { close: () => runnable.close?.() }),
    };
  });
}
