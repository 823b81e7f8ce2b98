import { DEFAULT_HEARTBEAT_TIMEOUT_MS } from '../protocol/limits';
import { defining, positiveInteger, assertHook, assertNoUnknownKeys } from './definition-checks';
import { toMilliseconds } from './duration';
import { resolveLimits } from './limits';
import { checkPrices } from './prices';
import { checkRequest } from './request-checks';
import { assertSchema } from './schema';
import { checkStrictSchemas } from './strict-schema';
import { groupTools } from './toolbox';
import type { Agent, AgentOptions } from './types';

export function defineAgent<Context = unknown, ContextInput = unknown, Output = undefined>(
  options: AgentOptions<Context, ContextInput, Output>,
): Agent<ContextInput, Output> {
  return defining('Agent', options.name, () => {
    const {
      name,
      model = 'claude-sonnet-5-6',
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
      onApprovalRequest,
      onCompact,
      ...unknown
    } = options as AgentOptions<unknown, ContextInput, Output>;
    assertNoUnknownKeys(unknown, 'the option');
    assertSchema(context, 'context');
    assertSchema(output, 'output');
    assertHook(onApprovalRequest, 'onApprovalRequest');
    assertHook(onCompact, 'onCompact');

    const agent: Agent<ContextInput, Output> = {
      kind: 'agent',
      name,
      model,
      system,
      ...groupTools(tools),
      parallelCalls,
      context,
      output,
      limits: resolveLimits(limits),
      prices,
      heartbeatTimeoutMs: toMilliseconds(heartbeatTimeout, 'heartbeatTimeout'),
      contextWindow: contextWindow === undefined ? undefined : positiveInteger(contextWindow, 'contextWindow'),
      params,
      onApprovalRequest,
      onCompact,
    };
    checkRequest(agent);
    checkStrictSchemas(agent);
    checkContext(agent);
    checkPrices(agent, withSubAgents(agent));
    return agent;
  });
}

export function isAgent(value: unknown): value is Agent {
  return typeof value === 'object' && value !== null && 'kind' in value && value.kind === 'agent';
}

/** The agent, its sub-agents and theirs. */
export function withSubAgents(agent: Agent): Agent[] {
  return [agent, ...agent.tools.flatMap(({ body }) => ('agent' in body ? withSubAgents(body.agent) : []))];
}

function checkContext({ context, tools }: Agent): void {
  const toolWithContext = context ? undefined : tools.find((tool) => tool.context);
  if (toolWithContext)
    throw new Error(`the tool "${toolWithContext.name}" needs a context, so the agent must declare one too.`);
}
