import type { BetaTool } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { isRecord } from '../protocol/messages';
import {
  assertFlag,
  assertHook,
  assertList,
  assertNoUnknownKeys,
  assertObject,
  defining,
  isAbsent,
  positiveInteger,
} from './definition-checks';
import { toMilliseconds, type Duration } from './duration';
import type { InferLast } from './inference';
import { toDraft2020 } from './json-schema';
import { assertSchema, assertToolSchema, compileJsonSchema, inputParser, toJsonSchema } from './schema';
import type { JsonSchema, Schema } from './schema';
import type { Policy, RunningCall, Tool, ToolCall, Wait } from './types';

/** How a tool's calls are run, whatever the tool is made from. */
export interface ToolPolicy<Input = unknown, Context = unknown> {
  /** Makes each call wait until a person decides. With `when`, a call skips the wait only if `when` returns false. */
  approval?:
    | boolean
    | {
        /** Picks the calls that wait. A call skips the wait only if this returns false. */
        when?(input: Input, call: { context: Context }): boolean | Promise<boolean>;
        /** A call that nobody has decided by then is denied. Default: it waits for ever. */
        timeout?: Duration;
      };
  /** Never starts a call twice. If its worker is lost, Claude is told that the outcome is unknown. */
  atMostOnce?: boolean;
  /** The time limit for one attempt. Default: 5 minutes, or 5 seconds for a local tool. */
  timeout?: Duration;
  /** Default: 3 attempts, 1 second apart at first and then doubling. */
  retry?: {
    /** Counts the first attempt, but not those that lost their worker. Default: 3. */
    maximumAttempts?: number;
    /** The wait before the second attempt, which then doubles. Default: 1 second. */
    initialInterval?: Duration;
  };
  /** Runs as a Temporal local activity. For quick tools that are safe to repeat. */
  local?: boolean;
}

type ApiFields = Omit<BetaTool, 'name' | 'description' | 'input_schema'>;

/** The options of `defineTool`, for a tool that returns its own result. */
export interface ToolOptions<Input, Context> extends ToolPolicy<Input, Context>, ApiFields {
  /** What Claude calls it by: at most 64 letters, digits, `_` and `-`. */
  name: string;
  /** Tells Claude what the tool does, and when to call it. */
  description?: string;
  /** A zod object schema. Claude's input is checked against it before `run`. */
  input?: Schema<Input>;
  /** A JSON schema, in place of `input`. */
  input_schema?: { type: string } | JsonSchema;
  /** The schema of the context that it needs. Default: the agent's. */
  context?: Schema<Context>;
  /** Returns a string, a JSON value, or image, document and text blocks. */
  run: (input: Input, call: ToolCall<Context>) => unknown;
}

interface External {
  /** The schema of the value that `resolve` must give. */
  result?: Schema;
  /** After this long, Claude is told that no result came. Default: it waits for ever. */
  timeout?: Duration;
  /** Claude is told at once that the work has begun, and the outcome starts a turn of its own. */
  background?: boolean;
}

export interface CommonToolOptions<Input, Context, ContextInput> extends Omit<
  ToolOptions<Input, Context>,
  'run' | 'context'
> {
  /** The schema of the context that it needs. Default: the agent's. */
  context?: Schema<Context, ContextInput>;
}

interface PlainToolOptions<Input, Context, ContextInput> extends CommonToolOptions<Input, Context, ContextInput> {
  /** Returns a string, a JSON value, or image, document and text blocks. */
  run: (input: Input, call: RunningCall<Context>) => unknown;
}

interface ExternalToolOptions<Input, Context, ContextInput> extends CommonToolOptions<Input, Context, ContextInput> {
  /** Each call waits until `resolve` or `reject` is given its idempotency key. */
  external: true | External;
  /** Only starts the work. What it returns is ignored. */
  run?: (input: Input, call: RunningCall<Context>) => unknown;
}

/** The activity has a timeout of its own as a backstop, and every tool's timeout must be shorter than that. */
const MAX_TIMEOUT_MS = toMilliseconds('7 days', 'timeout');

const API_FIELDS = [
  'type',
  'strict',
  'cache_control',
  'allowed_callers',
  'defer_loading',
  'eager_input_streaming',
  'input_examples',
] satisfies (keyof ApiFields)[];

/** Defines a function that Claude can call. This first overload only guides inference: see `InferLast`. */
export function defineTool<T>(this: never): InferLast<T>;
/**
 * Defines a function that Claude can call. It runs on a worker and is retried, so an effect needs `idempotencyKey` or
 * `atMostOnce`. A tool that is written inside an agent's `tools` gets the type of that agent's context.
 */
export function defineTool<Input = Record<string, unknown>, Context = unknown, ContextInput = unknown>(
  options: PlainToolOptions<Input, Context, ContextInput> | ExternalToolOptions<Input, Context, ContextInput>,
): Tool<Context, ContextInput>;
export function defineTool(given?: object): Tool | InferLast<unknown> {
  const options = given as ExternalToolOptions<unknown, unknown, unknown>;
  return defining('Tool', options.name, () => {
    const { name, description, input, input_schema, context, run, external, ...rest } = options;
    if (typeof run !== 'function' && !(external && run === undefined)) throw new Error('run must be a function.');
    if (external && rest.local) throw new Error('local cannot go with external.');
    if ((input === undefined) === (input_schema === undefined))
      throw new Error('give either input (zod) or input_schema (JSON Schema).');
    assertSchema(input, 'input');
    assertSchema(context, 'context');
    if (!isAbsent(description) && typeof description !== 'string') throw new Error('description must be a string.');
    const schema = input ? toJsonSchema(input) : fromInputSchema(input_schema);
    assertToolSchema(schema);
    checkApiFields(rest);

    const isApiField = ([key]: [string, unknown]): boolean => (API_FIELDS as string[]).includes(key);
    const apiFields = Object.fromEntries(Object.entries(rest).filter(isApiField));
    const policy = Object.fromEntries(Object.entries(rest).filter((entry) => !isApiField(entry)));
    return {
      kind: 'tool',
      name,
      definition: { name, description, input_schema: schema as BetaTool.InputSchema, ...apiFields },
      policy: resolvePolicy(policy),
      context,
      parse: input ? inputParser(input) : compileJsonSchema(schema),
      body: run && !external ? { run } : { wait: { ...resolveExternal(external), start: run } },
    };
  });
}

function resolveExternal(external: true | External): Wait {
  if (external !== true && !isRecord(external as unknown))
    throw new Error('external must be true or { result, timeout, background }.');
  const { result, timeout, background, ...unknown } = external === true ? ({} as External) : external;
  assertNoUnknownKeys(unknown, 'the external option');
  assertSchema(result, 'external.result');
  assertFlag(background, 'external.background');
  const timeoutMs = timeout === undefined ? undefined : toMilliseconds(timeout, 'external.timeout');
  return { kind: 'external', background, result, timeoutMs: () => timeoutMs };
}

function fromInputSchema(schema: unknown): JsonSchema {
  if (!isRecord(schema)) throw new Error('input_schema must be an object.');
  if ('_zod' in schema || '_def' in schema) throw new Error('a zod schema goes in input, not in input_schema.');
  return toDraft2020(schema);
}

function checkApiFields(fields: ApiFields): void {
  if (!isAbsent(fields.type) && fields.type !== 'custom') throw new Error('type must be "custom", or left out.');
  for (const flag of ['strict', 'defer_loading', 'eager_input_streaming'] as const) assertFlag(fields[flag], flag);
  for (const list of ['allowed_callers', 'input_examples'] as const) assertList(fields[list], list);
  assertObject(fields.cache_control, 'cache_control');
  if (fields.strict && fields.allowed_callers?.some((caller) => caller !== 'direct')) {
    throw new Error('strict cannot go with allowed_callers other than "direct".');
  }
}

export function resolvePolicy(options: ToolPolicy): Policy {
  const { approval, atMostOnce = false, local = false, timeout = local ? '5s' : '5m', retry, ...unknown } = options;
  assertNoUnknownKeys(unknown, 'the option');
  if (atMostOnce && local)
    throw new Error('local cannot go with atMostOnce, because a local activity cannot tell that it is a repeat.');
  if (atMostOnce && retry) throw new Error('retry cannot go with atMostOnce.');
  const { maximumAttempts = atMostOnce ? 1 : 3, initialInterval = '1s', ...unknownRetry } = retry ?? {};
  assertNoUnknownKeys(unknownRetry, 'the retry option');
  const timeoutMs = toMilliseconds(timeout, 'timeout');
  if (timeoutMs > MAX_TIMEOUT_MS) throw new Error('timeout can be at most 7 days.');
  return {
    approval: resolveApproval(approval),
    atMostOnce,
    local,
    timeoutMs,
    maximumAttempts: positiveInteger(maximumAttempts, 'retry.maximumAttempts'),
    initialIntervalMs: toMilliseconds(initialInterval, 'retry.initialInterval'),
  };
}

function resolveApproval(approval: ToolPolicy['approval']): Policy['approval'] {
  if (approval === undefined || approval === false) return undefined;
  if (approval === true) return {};
  if (typeof approval !== 'object' || approval === null) throw new Error('approval must be true or { when, timeout }.');
  const { when, timeout, ...unknown } = approval as { when?: () => unknown; timeout?: Duration };
  assertNoUnknownKeys(unknown, 'the approval option');
  assertHook(when, 'approval.when');
  return { when, timeoutMs: timeout === undefined ? undefined : toMilliseconds(timeout, 'approval.timeout') };
}
