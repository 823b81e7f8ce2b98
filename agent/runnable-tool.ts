import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { defining } from './definition-checks';
import { assertObjectRoot, compileJsonSchema, type JsonSchema, type Parsed } from './schema';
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
    // `betaTool` validates nothing, so its schema is checked here.
    const validate = validatorOf(definition.input_schema);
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

/** The API's own tools, such as memory, have no schema. */
function validatorOf(schema: JsonSchema | undefined): (value: unknown) => Parsed {
  if (!schema) return (value) => ({ value });
  assertObjectRoot(schema);
  // The SDK's `mcpTool` sets absent `properties` and `required` to null. The API accepts that; JSON Schema does not.
  return compileJsonSchema({ ...schema, properties: schema.properties ?? {}, required: schema.required ?? [] });
}
