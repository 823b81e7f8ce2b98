import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { mcpTool } from '@anthropic-ai/sdk/helpers/beta/mcp';
import { betaStandardSchemaTool } from '@anthropic-ai/sdk/helpers/beta/standard-schema';
import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';
import { ToolError } from '@anthropic-ai/sdk/lib/tools/ToolError';
import { BetaLocalFilesystemMemoryTool, betaMemoryTool } from '@anthropic-ai/sdk/tools/memory/node';
import { fromRunnableTool } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { researcher, sales } from '../../examples/existing-tools/agents';
import { newFolder, resultsOf, textOf } from '../fixtures/mcp';
import { answer, latch, resultsIn, setUp, tool, untilStatus } from '../support';

const zodTool = (name, run, options = {}) =>
  betaZodTool({ name, description: `The ${name} tool.`, inputSchema: z.object({}), run, ...options });

describe("the Anthropic SDK's runnable tools", () => {
  test('each kind is shown as the SDK shows it, and runs only on valid input', async () => {
    const run = jest.fn(({ n }) => `got ${n}`);
    const description = 'Takes a number.';
    const inputSchema = z.object({ n: z.number().default(7) });
    const jsonSchema = { type: 'object', properties: { n: { type: 'number' } } } as const;
    const mcpClient = { callTool: async ({ arguments: input }) => ({ content: [{ type: 'text', text: run(input) }] }) };
    const runnables = [
      betaZodTool({ name: 'zod', description, inputSchema, run, cache_control: { type: 'ephemeral' } }),
      betaStandardSchemaTool({ name: 'standard', description, inputSchema, run }),
      betaTool({ name: 'json', description, inputSchema: jsonSchema, run }),
      mcpTool({ name: 'mcp', inputSchema: jsonSchema }, mcpClient as any),
    ];
    const world = await setUp({ tools: runnables.map((each) => fromRunnableTool(each)) });

    const refused = await resultsOf(world, ...runnables.map(({ name }) => [name, { n: 'one' }]));
    expect(refused.map(textOf)).toEqual(runnables.map(() => expect.stringMatching(/^Invalid input[^]*number/)));
    expect(run).not.toHaveBeenCalled();
    const results = await resultsOf(world, ...runnables.map(({ name }) => [name, { n: 1 }]), ['zod', {}]);
    expect(results.map(textOf)).toEqual(['got 1', 'got 1', 'got 1', 'got 1', 'got 7']);

    const { claude } = world;
    claude.play(['Done']);
    const messages = [{ role: 'user', content: 'Go' }] as any;
    await claude
      .client()
      .beta.messages.toolRunner({ model: world.agent.model, max_tokens: 10, messages, tools: runnables });
    expect(claude.requests[0].body.tools).toEqual(claude.requests.at(-1).body.tools);
    expect(claude.rejections).toEqual([]);
  });

  test("the SDK's ToolError is final, other errors are retried under one id, and memory works", async () => {
    const refuse = jest.fn(() => Promise.reject(new ToolError([{ type: 'text', text: 'No such order' }])));
    const ids = [];
    const flaky = (_, { toolUse }) => (ids.push(toolUse.id) === 1 ? Promise.reject(new Error('Reset')) : 'Through');
    const memory = betaMemoryTool(await BetaLocalFilesystemMemoryTool.init(newFolder()));
    const tools = [
      fromRunnableTool(zodTool('refuse', refuse)),
      fromRunnableTool(zodTool('flaky', flaky), { retry: { initialInterval: 10 } }),
      fromRunnableTool(memory, { retry: { maximumAttempts: 1 } }),
    ];
    const world = await setUp({ tools, parallelCalls: false });
    const [refused, retried, , note, absent] = await resultsOf(
      world,
      ['refuse'],
      ['flaky'],
      ['memory', { command: 'create', path: '/memories/a.txt', file_text: 'Likes tea' }],
      ['memory', { command: 'view', path: '/memories/a.txt' }],
      ['memory', { command: 'view', path: '/memories/b.txt' }],
    );
    expect([refused.is_error, textOf(refused), refuse.mock.calls.length]).toEqual([true, 'No such order', 1]);
    expect([textOf(retried), ids]).toEqual(['Through', [retried.tool_use_id, retried.tool_use_id]]);
    expect(textOf(note)).toContain('Likes tea');
    expect(textOf(absent)).toMatch(/^memory failed: .*does not exist/);
    expect(world.claude.requests[0].body.tools[2]).toEqual({
      type: 'memory_20250818',
      name: 'memory',
      cache_control: { type: 'ephemeral' },
    });
  });

  test('an approval rule sees the parsed input, and a stop reaches the signal', async () => {
    const started = latch();
    const aborted = latch();
    const wait = zodTool('wait', (_, { signal }) => {
      signal.addEventListener('abort', aborted.open);
      started.open();
      return aborted.opened;
    });
    const quotes = [10, 50].map((percent) => ({ name: 'quoteDiscount', input: { cents: 1000, percent } }));
    const script = [reply.calls(quotes), reply.call('wait', {})];
    const { chat, claude } = await setUp({ script, tools: [...sales.tools, fromRunnableTool(wait)] });
    await chat.send('Quote');
    const { approvals } = await untilStatus(chat, 'needs_approval');
    expect(approvals).toMatchObject([{ input: { percent: 50 } }]);
    await chat.approve(approvals[0].id);
    await started.opened;
    expect(resultsIn(claude.requests[1]).map(textOf)).toEqual(['900 cents', '500 cents']);
    await chat.stop();
    expect((await aborted.opened).type).toBe('abort');
  });
});

test('a server tool goes to the API as given, and its blocks come back whole in later requests', async () => {
  const url = 'https://example.com/tea';
  const searched = [
    { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'tea' } },
    {
      type: 'web_search_tool_result',
      tool_use_id: 'srvtoolu_1',
      content: [{ type: 'web_search_result', url, title: 'Tea', encrypted_content: 'c2VhbGVk', page_age: null }],
    },
    { type: 'tool_use', id: 'toolu_1', name: 'note', input: {} },
  ];
  const citation = { type: 'web_search_result_location', url, title: 'Tea', encrypted_index: 'aQ', cited_text: 'Tea' };
  const cited = [{ type: 'text', text: 'It is a drink.', citations: [citation] }];
  const script = [reply.blocks(searched), reply.blocks(cited), 'You are welcome'];
  const { chat, claude } = await setUp({ script, tools: [...researcher.serverTools, tool('note', () => 'Noted')] });

  expect((await answer(chat, 'What is tea?')).text).toBe('It is a drink.');
  await answer(chat, 'Thanks');
  const { tools, messages } = claude.requests[2].body;
  expect(tools).toContainEqual({
    type: 'web_search_20260209',
    name: 'web_search',
    max_uses: 5,
    cache_control: { type: 'ephemeral' },
  });
  expect(messages.slice(1, 4).map(({ content }) => content)).toEqual([
    searched,
    [{ type: 'tool_result', tool_use_id: 'toolu_1', content: 'Noted' }],
    cited,
  ]);
  expect(claude.rejections).toEqual([]);
});
