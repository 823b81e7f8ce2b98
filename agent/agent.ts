import { DEFAULT_HEARTBEAT_TIMEOUT_MS } from '../protocol/limits';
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

export function defineAgent<
  Context = unknown,
  ContextInput = unknown,
  Output = undefined,
  Name extends string = string,
  Given = unknown,
  Tools extends ToolList = ToolList,
>(
  options: AgentOptions<Context, ContextInput, Output> &
    Inferred<Name, Given, Tools> &
    NoInfer<ToolChecks<Given, Tools, Context, ContextInput>>,
): Agent<ContextInput, Output, CheckedName<Given, Name>> {
  return defining('Agent', options.name, () => {
    const {
      name,
      model = 'claude-sonnet-5-6',
      fallbackModels = [],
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
    assertFlag(strictTypes, 'strictTypes');
    assertList(fallbackModels, 'fallbackModels');
    const hooks = { prepare, onMessage, onReply, wrapCall, onTurnEnd, onApprovalRequest, onCompact };
    for (const [option, hook] of Object.entries(hooks)) assertHook(hook, option);

    const agent: Agent<ContextInput, Output> = {
      kind: 'agent',
      name,
      model,
      fallbackModels,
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

export function checkAgent(agent: Agent): void {
  for (const model of modelsOf(agent)) checkRequest({ ...agent, model });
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
