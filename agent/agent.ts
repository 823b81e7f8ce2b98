import type { BetaMessageStreamParams, BetaToolUnion } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { Approval } from '../protocol/public';
import type { Message } from '../protocol/messages';
import { priceOf, type Prices } from '../protocol/usage';
import { defining, positiveInteger, refuseUnknown } from './definition-checks';
import { toMilliseconds, type Duration } from './duration';
import { resolveLimits, type LimitOptions } from './limits';
import { assertSchema, type Schema } from './schema';
import type { Tool, ToolSource } from './tool';
import { sortTools, type Toolbox } from './toolbox';

const OWNED_PARAMS = ['model', 'system', 'tools', 'messages', 'stream'] as const;

type Params = Partial<Omit<BetaMessageStreamParams, (typeof OWNED_PARAMS)[number]>>;

export interface AgentOptions<Context = unknown, ContextInput = Context, Output = unknown> {
  name: string;
  /** Default: `claude-sonnet-5-6`. */
  model?: string;
  system?: BetaMessageStreamParams['system'];
  /** Tools, MCP servers, and the API's own server tools such as web search. */
  tools?: readonly (Tool | ToolSource | BetaToolUnion)[];
  /** With `false`, a reply's calls run one after another. */
  parallelCalls?: boolean;
  /** Fixed when a conversation starts, given to tools and hidden from Claude. */
  context?: Schema<Context, ContextInput>;
  /** The shape of the final answer. */
  output?: Schema<Output>;
  limits?: LimitOptions;
  prices?: Prices;
  /** How soon a lost worker is noticed. Default: 10 seconds. */
  heartbeatTimeout?: Duration;
  /** The model's window in tokens, or less to compact sooner. */
  contextWindow?: number;
  /** Any other field of a Messages API request, betas included. */
  params?: Params;
  /** Tells a person that a call waits for them. Retried until it returns or the call is decided. */
  onApprovalRequest?(this: void, request: Approval & { conversationId: string; context: Context }): unknown;
  /** Receives the messages that a compaction is about to drop. They stay until it returns. */
  onCompact?(
    this: void,
    event: { conversationId: string; context: Context; messages: Message[]; summary: string },
  ): unknown;
}

export interface Agent<ContextInput = unknown, Output = unknown>
  extends
    Toolbox,
    Pick<AgentOptions, 'name' | 'system' | 'prices' | 'contextWindow' | 'onApprovalRequest' | 'onCompact'> {
  readonly kind: 'agent';
  readonly model: string;
  readonly parallelCalls: boolean;
  readonly context?: Schema<unknown, ContextInput>;
  readonly output?: Schema<Output>;
  readonly limits: ReturnType<typeof resolveLimits>;
  readonly heartbeatTimeoutMs: number;
  readonly params: Params;
}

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
    refuseUnknown(unknown, 'the option');
    assertSchema(context, 'context');
    assertSchema(output, 'output');
    const owned = OWNED_PARAMS.find((key) => key in params);
    if (owned) throw new Error(`params cannot set "${owned}": the agent's own options and the loop do.`);

    const agent: Agent<ContextInput, Output> = {
      kind: 'agent',
      name,
      model,
      system,
      ...sortTools(tools),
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
    checkPrices(agent);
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
  const needy = context ? undefined : tools.find((tool) => tool.context);
  if (needy) throw new Error(`the tool "${needy.name}" needs a context, so the agent must declare one too.`);
}

function checkPrices(agent: Agent): void {
  const { prices = {}, limits } = agent;
  for (const [model, { input, output, cacheRead = 0, cacheWrite = 0, ...unknown }] of Object.entries(prices)) {
    refuseUnknown(unknown, 'the price');
    if (![input, output, cacheRead, cacheWrite].every((price) => Number.isFinite(price) && price >= 0)) {
      throw new Error(`the prices of ${model} must be numbers: { input, output } for a million tokens.`);
    }
  }
  if (limits.maxCost === undefined) return;
  const unpriced = withSubAgents(agent).find(({ model }) => !priceOf(model, prices));
  if (unpriced) throw new Error(`limits.maxCost needs prices for ${unpriced.model}.`);
}
