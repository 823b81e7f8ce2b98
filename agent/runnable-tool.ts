import type { BetaToolUnion } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { defining } from './definition-checks';
import { assertObjectRoot, compileJsonSchema, type JsonSchema, type Parsed } from './schema';
import { resolvePolicy, type Tool, type ToolPolicy } from './tool';

/** The shape of `betaZodTool`, `betaTool`, `betaMemoryTool` and the SDK's file tools. */
interface RunnableTool<Input> {
  name: string;
  parse(input: unknown): Input;
  run(input: Input, context?: never): unknown;
  close?(): unknown;
}

/** Adapts one of the Anthropic SDK's runnable tools. */
export function fromRunnableTool<Input>(runnable: RunnableTool<Input>, policy: ToolPolicy<Input> = {}): Tool {
  const { name } = runnable;
  return defining('Tool', name, () => {
    // JSON keeps the API's fields and leaves the functions behind.
    const definition = JSON.parse(JSON.stringify(runnable)) as BetaToolUnion & { input_schema?: JsonSchema };
    const schema = definition.input_schema;
    if (schema) assertObjectRoot(schema);
    // `betaTool` validates nothing, so its schema is checked here.
    const validate = schema ? compileJsonSchema(schema) : (value: unknown): Parsed => ({ value });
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
          return { error: (error as Error).message };
        }
      },
      body: {
        run(input, { callId, signal }) {
          const toolUse = { type: 'tool_use', id: callId, name, input };
          return runnable.run(input as Input, { toolUse, toolUseBlock: toolUse, signal } as never);
        },
      },
    };
  });
}
