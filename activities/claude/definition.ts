import type { BetaTool, BetaToolUnion } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import { defining } from '../../agent/definition-checks';
import { resolvePrices } from '../../agent/prices';
import { toJsonSchema } from '../../agent/schema';
import type { Agent, Tool } from '../../agent/types';
import type { Definition, PinnedTool } from '../../protocol/internal/definition';
import { MAX_MESSAGE_BYTES, MAX_TRANSCRIPT_BYTES } from '../../protocol/limits';
import { wellFormed } from '../../protocol/messages';
import type { WorkerState } from '../runtime/worker-state';
import { transformJSONSchema } from '../sdk/transform-json-schema';
import { assumedWindow, defaultMaxTokens } from './models';

const HOOKS = ['onApprovalRequest', 'onCompact'] as const;

/** The agent as plain data. Throws, naming the agent or tool, if a schema cannot be made strict. */
export function definitionOf(
  { rollover, searchAttributes, sealed }: WorkerState,
  agent: Agent,
  listed: { tool: Tool; source?: string }[] = [],
): Definition {
  const runnable = [...agent.tools.map((tool) => ({ tool, source: undefined })), ...listed];
  const { maxResultChars: _, ...limits } = agent.limits;
  const definition: Definition = {
    request: requestOf(agent, [...runnable.map(({ tool }) => toApiTool(tool)), ...agent.serverTools]),
    tools: runnable.map(({ tool, source }) => pinnedTool(tool, source)),
    inOrder: !agent.parallelCalls,
    typedOutput: agent.output !== undefined,
    hooks: HOOKS.filter((hook) => agent[hook]),
    cachePrefix: agent.params.cache_control === null ? undefined : true,
    limits,
    prices: agent.prices && resolvePrices(agent.prices),
    heartbeatTimeoutMs: agent.heartbeatTimeoutMs,
    compaction: {
      contextWindow: agent.contextWindow ?? assumedWindow(agent.model),
      maxBytes: MAX_TRANSCRIPT_BYTES - MAX_MESSAGE_BYTES,
    },
    rollover,
    searchAttributes,
    sealed,
  };
  // Pass it through JSON, so that the cached copy equals what any other worker would read back from the workflow.
  return wellFormed(JSON.parse(JSON.stringify(definition)) as Definition);
}

function requestOf({ name, model, system, output, params }: Agent, tools: BetaToolUnion[]): Definition['request'] {
  const {
    max_tokens = defaultMaxTokens(model),
    cache_control = { type: 'ephemeral' },
    output_config,
    ...rest
  } = params;
  const schema = output && defining('The output of agent', name, () => transformJSONSchema(toJsonSchema(output)));
  return {
    ...rest,
    model,
    max_tokens,
    cache_control: cache_control ?? undefined,
    system: system || undefined,
    tools: tools.length > 0 ? tools : undefined,
    output_config: schema ? { ...output_config, format: { type: 'json_schema', schema } } : output_config,
  };
}

/**
 * The API allows fewer keywords in a strict schema. The others move into descriptions, and we still validate them
 * before a call.
 */
function toApiTool({ name, definition }: Tool): BetaToolUnion {
  if (!('input_schema' in definition) || !definition.strict) return definition;
  return {
    ...definition,
    input_schema: defining('Tool', name, () => transformJSONSchema(definition.input_schema) as BetaTool.InputSchema),
  };
}

function pinnedTool({ name, policy, body }: Tool, source: string | undefined): PinnedTool {
  const gated = policy.approval !== undefined && policy.approval.when === undefined;
  return {
    name,
    source,
    local: policy.local || undefined,
    atMostOnce: policy.atMostOnce || undefined,
    gated: gated || undefined,
    approvalTimeoutMs: gated ? policy.approval?.timeoutMs : undefined,
    subAgent: 'agent' in body || undefined,
  };
}
