import { assertHook, defining } from './definition-checks';
import { toMilliseconds, type Duration } from './duration';
import type { InferLast } from './inference';
import { defineTool, type CommonToolOptions } from './tool';
import type { Tool, ToolCall, Wait } from './types';

interface WorkflowToolOptions<Input, Context, ContextInput> extends Omit<
  CommonToolOptions<Input, Context, ContextInput>,
  'local' | 'retry' | 'atMostOnce'
> {
  /** The name under which your worker has the workflow. */
  workflowType: string;
  /** Default: the conversation's. */
  taskQueue?: string;
  /** The workflow's arguments. Default: the input alone. */
  args?: (input: Input, call: ToolCall<Context>) => unknown[];
  /** After this long the workflow is cancelled. Default: it may run for ever. */
  timeout?: Duration;
}

/** Turns a Temporal workflow into a tool. This first overload only guides inference: see `InferLast`. */
export function workflowTool<T>(this: never): InferLast<T>;
/** Turns one of your Temporal workflows into a tool. Each call starts it as a child, and a stop cancels it. */
export function workflowTool<Input = Record<string, unknown>, Context = unknown, ContextInput = unknown>(
  options: WorkflowToolOptions<Input, Context, ContextInput>,
): Tool<Context, ContextInput>;
export function workflowTool(given?: object): Tool | InferLast<unknown> {
  const options = given as WorkflowToolOptions<unknown, unknown, unknown>;
  const { workflowType, taskQueue, args = (input) => [input], timeout, ...rest } = options;
  const wait = defining('Tool', options.name, (): Wait => {
    if (typeof workflowType !== 'string' || workflowType === '')
      throw new Error("workflowType must be a workflow's name.");
    if (taskQueue !== undefined && typeof taskQueue !== 'string') throw new Error('taskQueue must be a string.');
    const foreign = ['run', 'external', 'local', 'retry', 'atMostOnce'].find((option) => option in rest);
    if (foreign) throw new Error(`${foreign} cannot go with a workflow.`);
    assertHook(args, 'args');
    const timeoutMs = timeout === undefined ? undefined : toMilliseconds(timeout, 'timeout');
    return { kind: 'workflow', timeoutMs: () => timeoutMs, workflow: { type: workflowType, taskQueue, args } };
  });
  return { ...defineTool({ ...rest, external: true }), body: { wait } };
}
