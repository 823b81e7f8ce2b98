import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { betaTool } from '@anthropic-ai/sdk/helpers/beta/json-schema';
import { mcpTool } from '@anthropic-ai/sdk/helpers/beta/mcp';
import { betaStandardSchemaTool } from '@anthropic-ai/sdk/helpers/beta/standard-schema';
import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';
import { ToolError } from '@anthropic-ai/sdk/lib/tools/ToolError';
import { betaAgentToolset20260401, betaBashTool } from '@anthropic-ai/sdk/tools/agent-toolset/node';
import { BetaLocalFilesystemMemoryTool, betaMemoryTool } from '@anthropic-ai/sdk/tools/memory/node';
import { fromRunnableTool } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { researcher, sales } from '../../examples/existing-tools/agents';
import { createCompanion } from '../../examples/guide/workspaces';
import { newFolder, resultsOf, textOf } from '../fixtures/mcp';
import { answer, eventually, latch, messagesIn, newId, resultsIn, setUp, tool, untilStatus } from '../support';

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
      fromRunnableTool(memory, { shared: true }),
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
    expect(textOf(absent)).toMatch(/^The path .*does not exist/);
    expect(world.claude.requests[0].body.tools[2]).toEqual({
      type: 'memory_20250818',
      name: 'memory',
      cache_control: { type: 'ephemeral' },
    });
  });

  test('an error of the user’s own code in one of them stays away from Claude', async () => {
    const leak = () => {
      throw new RangeError('postgres://app:secret@db');
    };
    const retry = { maximumAttempts: 1 };
    const tools = [
      fromRunnableTool(zodTool('run', leak), { retry }),
      fromRunnableTool(zodTool('parse', leak, { inputSchema: z.object({ a: z.string().refine(leak) }) })),
      fromRunnableTool(betaMemoryTool({ view: leak } as any), { retry, shared: true }),
    ];
    const calls = [['run'], ['parse', { a: '' }], ['memory', { command: 'view', path: '/memories' }]];
    const results = await resultsOf(await setUp({ tools }), ...calls);
    expect(results.map(textOf)).toEqual(calls.map(() => expect.stringContaining('RangeError')));
    expect(JSON.stringify(results)).not.toContain('secret');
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

describe('a tool that keeps state', () => {
  test('is refused unless it is made for each conversation, or shared on purpose', () => {
    const all = [betaMemoryTool({} as any), ...betaAgentToolset20260401({ workdir: newFolder() })];
    const refusal = (runnable, options?) => {
      try {
        return void fromRunnableTool(runnable, options);
      } catch (error) {
        return error.message;
      }
    };
    expect(all.filter((each) => refusal(each)).map(({ name }) => name)).toEqual(['memory', 'bash', 'write', 'edit']);
    expect(refusal({ ...all[1], name: 'shell' })).toMatch(/"shell".*a function.*shared: true/);
    expect(all.filter((each) => refusal(each, { shared: true }))).toEqual([]);
    expect(refusal(() => all[0], { shared: true })).toMatch(/shared cannot go with a function/);
    expect(refusal(() => all[0], { aproval: true })).toMatch(/"aproval" is unknown/);
  });

  test('keeps one owner’s files and shell from another, and one’s stop leaves the other’s shell alive', async () => {
    const root = newFolder();
    const tools = [...createCompanion(root).sources, fromRunnableTool(() => betaBashTool({ workdir: root }))];
    const { agents, claude } = await setUp({ tools });
    const [ann, bob] = [randomUUID(), randomUUID()].map((userId) =>
      agents.conversation('test', { id: newId(), context: { userId } }),
    );
    const call = async (chat, name, input) => {
      claude.play([reply.call(name, input), 'Done']);
      await answer(chat, 'Go');
      return textOf(resultsIn(claude.requests.at(-1))[0]);
    };
    const view = { command: 'view', path: '/memories/a.txt' };
    await call(ann, 'memory', { ...view, command: 'create', file_text: 'Likes tea' });
    await call(ann, 'bash', { command: 'PIN=1234' });
    expect(await call(bob, 'memory', view)).toContain('does not exist');
    expect(await call(bob, 'bash', { command: 'echo "[$PIN]"' })).toBe('[]');

    claude.play([reply.call('bash', { command: 'touch started; sleep 60' })]);
    await bob.send('Go');
    await eventually(() => existsSync(join(root, 'started')));
    await bob.stop();
    expect(await call(ann, 'memory', view)).toContain('Likes tea');
    expect(await call(ann, 'bash', { command: 'echo "[$PIN]"' })).toBe('[1234]');
  });

  test('that a function makes can be chosen by prepare, approved with an edit, and is closed with its worker', async () => {
    const close = jest.fn();
    const inputSchema = z.object({ n: z.number() });
    const make = (name) => (call) => zodTool(name, ({ n }) => `${n} in ${call.conversationId}`, { inputSchema, close });
    const { chat, claude, worker, id } = await setUp({
      tools: [fromRunnableTool(make('hidden')), fromRunnableTool(make('count'), { approval: true })],
      prepare: () => ({ tools: ['count'] }),
      script: [reply.call('count', { n: 1 }), 'Done'],
    });
    const turn = await chat.send('Go');
    await chat.approve((await untilStatus(chat, 'needs_approval')).approvals[0].id, { input: { n: 2 } });
    await turn.result();
    expect(claude.requests[0].body.tools.map(({ name }) => name)).toEqual(['count']);
    expect(textOf(resultsIn(claude.requests[1])[0])).toContain(`2 in ${id}`);
    await worker.stop();
    expect(close).toHaveBeenCalledTimes(2);
  });

  test('has at most 200 instances, and loses the idle one that was used longest ago', async () => {
    const [closed, held] = [[], latch()];
    const source = fromRunnableTool(({ conversationId }) =>
      zodTool('hold', () => held.opened, { close: () => closed.push(conversationId) }),
    );
    const list = (id) => source.list({ conversationId: String(id) });
    const running = ((await list(0))[0].body as any).run({}, {});
    for (const id of [...Array.from({ length: 199 }, (_, n) => n + 1), 1, 200]) await list(id);
    await eventually(() => closed.length > 0);
    expect(closed).toEqual(['2']);
    held.open('Done');
    expect(await running).toBe('Done');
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
  const [{ tools }, messages] = [claude.requests[2].body, messagesIn(claude.requests[2])];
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
