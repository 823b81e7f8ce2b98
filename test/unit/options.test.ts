import { defineAgent, defineTool, fromRunnableTool, handOff, mcpServer, subAgent } from 'durable-claude';
import { z } from 'zod';

const valid = { name: 't', input: z.object({}), run: () => 'ok' };
const search = { type: 'tool_search_tool_regex_20251119', name: 'tool_search_tool_regex' };
const budget = (budget_tokens) => ({ type: 'enabled', budget_tokens });
const deferred = (options = {}) => mcpServer({ name: 's', command: 'node', defer_loading: true, ...options });

test.each(['page[size]', '$filter', 'größe', 'x'.repeat(65)])('a property named %s is refused, by name', (key) => {
  const input_schema = { type: 'object', properties: { [key]: { type: 'string' } } };
  const message = `Tool "t": the API refuses the property name "${key}"`;
  expect(() => defineTool({ ...valid, input: z.object({ [key]: z.string() }) })).toThrow(message);
  expect(() => defineTool({ ...valid, input: undefined, input_schema })).toThrow(message);
  expect(() => fromRunnableTool({ name: 't', input_schema, parse: String, run: String } as any)).toThrow(message);
});

test.each<[any, string]>([
  [{ description: 42 }, 'description must be a string'],
  [{ input: undefined, input_schema: z.object({}) }, 'a zod schema goes in input'],
  [{ input: undefined, input_schema: '{}' }, 'input_schema must be an object'],
  [{ approval: { when: 'amount > 5' } }, 'approval.when must be a function'],
  [{ approval: null }, 'approval must be true or'],
  [{ strict: {} }, 'strict must be true or false'],
  [{ cache_control: true }, 'cache_control must be an object'],
  [{ input_examples: { a: 1 } }, 'input_examples must be a list'],
  [{ atMostOnce: 'false' }, 'atMostOnce must be true or false'],
  [{ local: 1 }, 'local must be true or false'],
  [{ retry: false }, 'retry must be an object'],
  [{ retry: 3 }, 'retry must be an object'],
  [{ retry: { attempts: 3 } }, 'the option "retry.attempts" is unknown'],
  [{ approval: { when: false } }, 'approval.when must be a function'],
  [{ aproval: undefined }, 'the option "aproval" is unknown'],
  [{ type: 'function' }, 'type must be "custom"'],
  [{ strict: true, allowed_callers: ['code_execution_20260120'] }, 'strict cannot go with allowed_callers'],
])('a tool option that cannot work is refused, by name (%#)', (change, message) => {
  expect(() => defineTool({ ...valid, ...change })).toThrow(`Tool "t": ${message}`);
});

test.each<[any, string]>([
  [{ system: 42 }, 'system must be a string or a list of text blocks'],
  [{ system: () => 'Be brief.' }, 'system must be'],
  [{ system: Promise.resolve('Be brief.') }, 'system must be'],
  [{ system: Buffer.from('Be brief.') }, 'system must be'],
  [{ system: ['Be brief.'] }, 'system[0] must be a text block'],
  [{ system: [{ type: 'text', text: ' ' }] }, 'system[0] must be a text block'],
  [{ model: '' }, "model must be a model's id"],
  [{ model: { modelId: 'claude-sonnet-5-6' } }, "model must be a model's id"],
  [{ tools: { t: defineTool(valid) } }, 'tools must be a list'],
  [{ tools: [defineTool] }, 'tools[0] is a function,'],
  [{ tools: [[defineTool(valid)]] }, 'tools[0] is a list'],
  [{ onCompact: 'archive' }, 'onCompact must be a function'],
  [{ onApprovalRequest: {} }, 'onApprovalRequest must be a function'],
  [{ onMessage: false }, 'onMessage must be a function'],
  [{ parallelCalls: 'no' }, 'parallelCalls must be true or false'],
  [{ limits: 10 }, 'limits must be an object'],
  [{ batch: { witin: '1h' } }, 'the option "batch.witin" is unknown'],
  [{ strictTypes: true }, 'the option "strictTypes" is unknown'],
  [{ params: 'fast' }, 'params must be an object'],
  [{ params: { max_tokens: 0 } }, 'params.max_tokens must be a whole number'],
  [{ params: { maxTokens: 100 } }, 'params.maxTokens is spelt max_tokens'],
  [{ params: { stop_sequences: 'END' } }, 'params.stop_sequences must be a list'],
  [{ params: { tool_choice: 'auto' } }, 'params.tool_choice must be an object'],
  [{ params: { temperature: 0 } }, 'params.temperature is rejected by the API'],
  [{ params: { top_k: 5 } }, 'params.top_k is rejected by the API'],
  [{ params: { betas: 'some-beta' } }, 'params.betas must be a list'],
  [{ model: 'anthropic/claude-haiku-4.5', params: { max_tokens: 64_001 } }, 'params.max_tokens can be at most 64000'],
  [
    { fallbackModels: ['us.anthropic.claude-haiku-4-5-20251001-v1:0'], params: { thinking: { type: 'adaptive' } } },
    'us.anthropic.claude-haiku-4-5-20251001-v1:0 does not take',
  ],
  [
    {
      model: 'claude-opus-4-6',
      fallbackModels: ['claude-haiku-4-5'],
      params: { thinking: budget(80_000), max_tokens: 100_000 },
    },
    'params.thinking.budget_tokens must be below params.max_tokens, which is 64000 for claude-haiku-4-5',
  ],
  [{ prices: { a: { input: 1, output: '5' } } }, 'prices.a.output must be a number'],
  [{ prices: { a: { input: 1, output: 5, tiers: [{ over: 9 }] } } }, 'the option "prices.a.tiers[0].over" is unknown'],
  [{ params: { thinking: true } }, 'params.thinking must be an object'],
  [{ params: { thinking: budget(2000) } }, 'claude-sonnet-5-6 does not take params.thinking of the type "enabled"'],
  [{ model: 'claude-haiku-4-5', params: { thinking: { type: 'adaptive' } } }, 'claude-haiku-4-5 does not take'],
  [{ model: 'claude-haiku-4-5', params: { thinking: budget(100) } }, 'params.thinking.budget_tokens must be at least'],
  [
    { model: 'claude-haiku-4-5', params: { thinking: budget(2000), max_tokens: 2000 } },
    'params.thinking.budget_tokens must be below',
  ],
  [{ tools: [defineTool(valid)], params: { tool_choice: { type: 'any' } } }, 'claude-sonnet-5-6 cannot be forced'],
  [
    { model: 'claude-haiku-4-5', tools: [defineTool(valid)], params: { tool_choice: { type: 'tool', name: 'u' } } },
    'params.tool_choice names "u"',
  ],
  [{ tools: [defineTool({ ...valid, defer_loading: true })] }, 'every tool has defer_loading'],
])('an agent option that cannot work is refused, by name (%#)', (options, message) => {
  expect(() => defineAgent({ name: 'a', ...options })).toThrow(`Agent "a": ${message}`);
});

test.each<any>([
  { system: '' },
  { system: undefined, onCompact: undefined },
  { system: [{ type: 'text', text: 'Be brief.', cache_control: { type: 'ephemeral' } }] },
  { tools: [defineTool({ ...valid, input: z.object({ query: z.object({ 'page[size]': z.int() }) }) })] },
  { tools: [defineTool({ ...valid, strict: null, cache_control: null } as any)] },
  { tools: [defineTool({ ...valid, defer_loading: true }), search] },
  { params: { temperature: undefined, cache_control: null, a_field_from_next_year: 1 } },
  { model: 'claude-sonnet-9', params: { max_tokens: 500_000 } },
  { model: 'claude-sonnet-9', params: { thinking: budget(2000) } },
  {
    model: 'claude-opus-4-5',
    params: { thinking: budget(4000), max_tokens: 2000, betas: ['interleaved-thinking-2025-05-14'] },
  },
])('an unusual agent that can work is accepted (%#)', (options) => {
  expect(defineAgent({ name: 'a', ...options }).name).toBe('a');
});

test.each([subAgent, handOff])('%p refuses an option that would do nothing', (make) => {
  const options: any = { description: 'Helps.', timeout: '1m' };
  expect(() => make(defineAgent({ name: 'b' }), options)).toThrow('the option "timeout" is unknown');
});

test('an MCP server whose tools are all deferred needs a tool that is not', () => {
  const agent = (tools) => () => defineAgent({ name: 'a', tools });
  expect(agent([deferred()])).toThrow('every tool has defer_loading');
  expect(agent([deferred(), search])).not.toThrow();
  expect(agent([deferred({ perTool: { find: { defer_loading: false } } })])).not.toThrow();
});

test.each<[any, string]>([
  [{ command: ['node', 'server.js'] }, 'command must be a string'],
  [{ command: 'node', env: 'A=1' }, 'env must be an object'],
  [{ command: 'node', defer_loading: 'later' }, 'defer_loading must be true or false'],
  [{ url: 'http://127.0.0.1/mcp', headers: 'a: b' }, 'headers must be an object'],
])('an MCP option that cannot work is refused, by name (%#)', (options, message) => {
  expect(() => mcpServer({ name: 's', ...options })).toThrow(`MCP server "s": ${message}`);
});

test('subAgent refuses what is not an agent', () => {
  expect(() => subAgent({ name: 'b' } as any, { description: 'Helps.' })).toThrow('made with defineAgent');
});
