// Refuses a model, system prompt or params with which the API would reject every request. A model or a field that we do
// not know may be newer than this library, and is left for the API to judge. So is a field such as `temperature`,
// which depends on the API version that the worker's client asks for.
import { isRecord } from '../protocol/messages';
import { assertList, assertObject, isAbsent, positiveInteger } from './definition-checks';
import { OWNED_PARAMS, type Agent } from './types';

const MIN_THINKING_BUDGET = 1024;
const OBJECT_PARAMS = ['cache_control', 'context_management', 'metadata', 'output_config', 'thinking', 'tool_choice'];
const LIST_PARAMS = ['mcp_servers', 'stop_sequences'];
const KNOWN_PARAMS = [...OBJECT_PARAMS, ...LIST_PARAMS, 'max_tokens', 'service_tier'];

const MODELS_THAT_REJECT_THINKING = new Map([
  ['adaptive', /^claude-(haiku|opus)-4-5(-\d{8})?$/],
  ['disabled', /^claude-((sonnet|opus)-5-[56]|fable-5-1)$/],
  ['enabled', /^claude-((sonnet|opus)-5(-[56])?|opus-4-[78]|haiku-5-5|fable-5-1)$/],
]);
const MODELS_THAT_REJECT_FORCING = /^claude-((sonnet|opus)-5-[56]|fable-5-1)$/;

export function checkRequest(agent: Agent): void {
  if (typeof agent.model !== 'string' || agent.model.trim() === '') {
    throw new Error("model must be a model's id, such as 'claude-sonnet-5-6'.");
  }
  checkSystem(agent.system);
  checkParams(agent);
  checkThinking(agent);
  checkToolChoice(agent);
  if (agent.onReply && agent.params.context_management?.edits?.some(({ type }) => type.startsWith('compact')))
    throw new Error("onReply cannot check the API's own summaries, so params.context_management cannot compact.");
}

function checkSystem(system: unknown): void {
  if (!system || typeof system === 'string') return;
  if (!Array.isArray(system)) throw new Error('system must be a string or a list of text blocks.');
  const index = system.findIndex(
    (block) => !isRecord(block) || block.type !== 'text' || typeof block.text !== 'string' || block.text.trim() === '',
  );
  if (index >= 0) throw new Error(`system[${index}] must be a text block, { type: 'text', text }, and not blank.`);
}

function checkParams({ params }: Agent): void {
  if (!isRecord(params as unknown)) throw new Error('params must be an object.');
  const owned = OWNED_PARAMS.find((key) => key in params);
  if (owned) throw new Error(`params cannot set "${owned}": the agent's own options and the loop do.`);
  if (params.max_tokens !== undefined) positiveInteger(params.max_tokens, 'params.max_tokens');

  for (const [key, value] of Object.entries(params)) {
    if (isAbsent(value)) continue;
    const spelling = key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
    if (spelling !== key && KNOWN_PARAMS.includes(spelling)) throw new Error(`params.${key} is spelt ${spelling}.`);
    if (OBJECT_PARAMS.includes(key)) assertObject(value, `params.${key}`);
    if (LIST_PARAMS.includes(key)) assertList(value, `params.${key}`);
  }
}

function checkThinking({ model, onReply, params: { thinking, max_tokens = Infinity, betas } }: Agent): void {
  if (!thinking) return;
  // Thinking is signed, so it must be stored as Claude wrote it.
  if (onReply && 'display' in thinking && (thinking.display ?? 'omitted') !== 'omitted') {
    throw new Error("onReply cannot check thinking, so params.thinking.display must be 'omitted' or left out.");
  }
  if (MODELS_THAT_REJECT_THINKING.get(thinking.type)?.test(model)) {
    throw new Error(`${model} does not take params.thinking of the type "${thinking.type}".`);
  }
  if (thinking.type !== 'enabled') return;
  if (!(thinking.budget_tokens >= MIN_THINKING_BUDGET)) {
    throw new Error(`params.thinking.budget_tokens must be at least ${MIN_THINKING_BUDGET}.`);
  }
  // With interleaved thinking, the budget covers a whole turn.
  if (thinking.budget_tokens >= max_tokens && !String(betas).includes('interleaved-thinking')) {
    throw new Error('params.thinking.budget_tokens must be below params.max_tokens.');
  }
}

function checkToolChoice({
  model,
  params: { tool_choice: choice, thinking },
  tools,
  serverTools,
  sources,
}: Agent): void {
  if (choice?.type !== 'any' && choice?.type !== 'tool') return;
  if (MODELS_THAT_REJECT_FORCING.test(model)) throw new Error(`${model} cannot be forced by params.tool_choice.`);
  if (thinking?.type === 'enabled') throw new Error('params.tool_choice cannot force a call with a thinking budget.');
  // The tools of an MCP server or a toolset are not known yet.
  if (choice.type === 'any' || sources.length > 0) return;
  if (![...tools, ...serverTools].some((tool) => !('name' in tool) || tool.name === choice.name)) {
    throw new Error(`params.tool_choice names "${choice.name}", which is not in tools.`);
  }
}
