import { DEFAULT_HEARTBEAT_TIMEOUT_MS } from '../protocol/limits';
import { isRecord } from '../protocol/messages';
import {
  defining,
  positiveInteger,
  assertFlag,
  assertHook,
  assertList,
  assertNoUnknownKeys,
} from './definition-checks';
import { toMilliseconds } from './duration';
import { resolveLimits } from './limits';
import { checkPrices } from './prices';
import { checkRequest } from './request-checks';
import { assertSchema } from './schema';
import { checkStrictSchemas } from './strict-schema';
import type { CheckedName, Inferred, ToolChecks, ToolList } from './strict-types';
import { groupTools } from './toolbox';
import type { Agent, AgentOptions } from './types';

/**
 * Defines an agent: a model, a prompt and tools. Give it to a worker, or export it from the CLI's agents file, and
 * start it by its name. Throws if an option is unknown or wrong.
 */
export function defineAgent<
  Context = unknown,
  ContextInput = unknown,
  Output = undefined,
  Name extends string = string,
  Given = unknown,
  Tools extends ToolList = ToolList,
>(
  options: AgentOptions<Context, ContextInput, Output> &
    Inferred<Name, Given, Tools, Context> &
    NoInfer<ToolChecks<Given, Tools, Context, ContextInput>>,
): Agent<ContextInput, Output, CheckedName<Given, Name>> {
  return defining('Agent', options.name, () => {
    const {
      name,
      model = 'claude-sonnet-5-6',
      fallbackModels,
      batch,
      system,
      tools = [],
      parallelCalls = true,
      context,
      output,
      limits,
      prices,
      heartbeatTimeout = DEFAULT_HEARTBEAT_TIMEOUT_MS,
      contextWindow,
      params = {},
      hookTimeout = '30s',
      strictTypes,
      prepare,
      onMessage,
      onReply,
      wrapCall,
      onTurnEnd,
      onApprovalRequest,
      onCompact,
      ...unknown
    } = options as AgentOptions<unknown, ContextInput, Output>;
    assertNoUnknownKeys(unknown, 'the option');
    assertSchema(context, 'context');
    assertSchema(output, 'output');
    // `enabled && [...]` gives false.
    assertList(fallbackModels || [], 'fallbackModels');
    assertFlag(strictTypes, 'strictTypes');
    const hooks = { prepare, onMessage, onReply, wrapCall, onTurnEnd, onApprovalRequest, onCompact };
    for (const [option, hook] of Object.entries(hooks)) assertHook(hook, option);

    const agent: Agent<ContextInput, Output> = {
      kind: 'agent',
      name,
      model,
      fallbackModels: [...new Set(fallbackModels || [])],
      batch: resolveBatch(batch),
      system,
      ...groupTools(tools),
      parallelCalls,
      context,
      output,
      limits: resolveLimits(limits),
      limitOptions: limits,
      prices,
      heartbeatTimeoutMs: toMilliseconds(heartbeatTimeout, 'heartbeatTimeout'),
      contextWindow: contextWindow === undefined ? undefined : positiveInteger(contextWindow, 'contextWindow'),
      params,
      hookTimeoutMs: toMilliseconds(hookTimeout, 'hookTimeout'),
      ...hooks,
    };
    checkAgent(agent);
    return agent as Agent<ContextInput, Output, CheckedName<Given, Name>>;
  });
}

function resolveBatch(batch: AgentOptions['batch']): Agent['batch'] {
  if (batch === undefined || batch === false) return undefined;
  if (batch !== true && !isRecord(batch as unknown)) throw new Error('batch must be true or { within }.');
  const { within, ...unknown } = batch === true ? {} : batch;
  assertNoUnknownKeys(unknown, 'the batch option');
  return { withinMs: within === undefined ? undefined : toMilliseconds(within, 'batch.within') };
}

export function checkAgent(agent: Agent): void {
  if (agent.fallbackModels.some((model) => typeof model !== 'string' || model.trim() === ''))
    throw new Error("fallbackModels must be a list of models' ids.");
  for (const model of modelsOf(agent)) checkRequest({ ...agent, model });
  if (agent.batch && agent.params.speed) throw new Error('params.speed cannot go with batch.');
  checkStrictSchemas(agent);
  checkContext(agent);
  checkPrices(agent, familyOf(agent).flatMap(modelsOf));
}

export function modelsOf({ model, fallbackModels }: Agent): string[] {
  return [model, ...fallbackModels];
}

export function isAgent(value: unknown): value is Agent {
  return typeof value === 'object' && value !== null && 'kind' in value && value.kind === 'agent';
}

/** The agent, its sub-agents and those that it hands off to, and theirs. One that is only named is not among them. */
export function familyOf(agent: Agent): Agent[] {
  const others = agent.tools.map(({ body }) => ('agent' in body ? body.agent : 'handOff' in body && body.handOff));
  return [agent, ...others.filter(isAgent).flatMap(familyOf)];
}

function checkContext({ context, tools }: Agent): void {
  const toolWithContext = context ? undefined : tools.find((tool) => tool.context);
  if (toolWithContext)
    throw new Error(`the tool "${toolWithContext.name}" needs a context, so the agent must declare one too.`);
}
