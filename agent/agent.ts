import { assertNoUnknownKeys, defining, positiveInteger } from './definition-checks';
import { toMilliseconds } from './duration';
import { resolveLimits } from './limits';
import { checkPrices } from './prices';
import { assertSchema } from './schema';
import { groupTools } from './toolbox';
import { OWNED_PARAMS, type Agent, type AgentOptions } from './types';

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
      heartbeatTimeout = '10s',
      contextWindow,
      params = {},
      onApprovalRequest,
      onCompact,
      ...unknown
    } = options as AgentOptions<unknown, ContextInput, Output>;
    assertNoUnknownKeys(unknown, 'the option');
    assertSchema(context, 'context');
    assertSchema(output, 'output');
    const owned = OWNED_PARAMS.find((key) => key in params);
    if (owned) throw new Error(`params cannot set "${owned}": the agent's own options and the loop do.`);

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
