import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod';
import { defineAgent, defineTool, fromRunnableTool, subAgent } from 'durable-claude';
import { z } from 'zod';
import { agentPlugin } from '../../dist/worker/plugin';

const valid = { name: 'lookup', description: 'Looks up.', input: z.object({}), run: () => 'ok' };
const union = z.discriminatedUnion('kind', [z.object({ kind: z.literal('a') }), z.object({ kind: z.literal('b') })]);

test.each<[string, any, RegExp]>([
  ['an illegal name', { name: 'look.up' }, /^Tool "look.up": a name must be/],
  ['a long name', { name: 'x'.repeat(65) }, /1 to 64/],
  ['a union at the root', { input: union }, /^Tool "lookup": the API refuses a union.*Put it in a field/],
  ['a string at the root', { input: z.string() }, /^Tool "lookup": the API needs an object/],
  ['a type that JSON lacks', { input: z.object({ at: z.date() }) }, /^Tool "lookup": Date cannot be represented/],
  [
    'a broken JSON schema',
    { input: undefined, input_schema: { type: 'object', properties: { a: { type: 'strnig' } } } },
    /^Tool "lookup": schema is invalid/,
  ],
  ['a shape in place of a schema', { input: { id: z.string() } }, /input must be a schema/],
  ['no schema', { input: undefined }, /give either input/],
  ['no function', { run: undefined }, /run must be a function/],
  ['a misspelt approval', { aproval: true }, /"aproval" is unknown/],
  ['a function as approval', { approval: () => true }, /approval must be true or/],
  ['a bad duration', { approval: { timeout: 'soon' } }, /approval.timeout must be a positive duration/],
  ['an endless duration', { approval: { timeout: Number.MAX_SAFE_INTEGER } }, /at most 100 years/],
  ['local with atMostOnce', { local: true, atMostOnce: true }, /local cannot go with atMostOnce/],
  ['retry with atMostOnce', { retry: { maximumAttempts: 2 }, atMostOnce: true }, /retry cannot go with atMostOnce/],
])('a tool with %s is refused, by name', (_, change, message) => {
  expect(() => defineTool({ ...valid, ...change })).toThrow(message);
});

test.each<[string, any, RegExp]>([
  [
    'two tools of one name',
    { tools: [defineTool(valid), defineTool(valid)] },
    /^Agent "a": two tools are named "lookup"/,
  ],
  ['a tool that was not defined', { tools: [valid] }, /"lookup" must be made with defineTool/],
  [
    'a tool that the API leaves to us',
    { tools: [{ type: 'bash_20250124', name: 'bash' }] },
    /"bash" runs on your side/,
  ],
  ['a hole in its tools', { tools: [undefined] }, /tools\[0\] is undefined/],
  ['a bare agent as a tool', { tools: [defineAgent({ name: 'b' })] }, /Wrap it: subAgent/],
  [
    'a tool that needs a context',
    { tools: [defineTool({ ...valid, context: z.object({}) })] },
    /"lookup" needs a context/,
  ],
  ['messages in params', { params: { messages: [] } }, /params.messages cannot be set/],
  ['a misspelt limit', { limits: { maxStep: 3 } }, /"limits.maxStep" is unknown/],
  ['no steps', { limits: { maxSteps: 0 } }, /maxSteps must be a whole number/],
  ['a cost limit and no prices', { limits: { maxCost: 1 } }, /needs prices for claude-sonnet-5-6/],
])('an agent with %s is refused', (_, options, message) => {
  expect(() => defineAgent({ name: 'a', ...options })).toThrow(message);
});

test('two agents of one name are refused, even when one is a sub-agent', () => {
  const parent = defineAgent({
    name: 'parent',
    tools: [subAgent(defineAgent({ name: 'twin' }), { description: 'Helps.' })],
  });
  expect(() => agentPlugin({ agents: [parent, defineAgent({ name: 'twin' })] })).toThrow('Two agents are named "twin"');
});

describe("a runnable tool of the Anthropic SDK's", () => {
  const plain = betaZodTool({ name: 'plain', description: 'Plain.', inputSchema: z.object({}), run: () => '' });
  test.each([
    ['left unwrapped', () => defineAgent({ name: 'a', tools: [plain] }), 'Wrap it: fromRunnableTool(tool)'],
    ['given as a list', () => fromRunnableTool([plain] as any), 'takes one tool'],
    ['wrapped twice', () => fromRunnableTool(fromRunnableTool(plain) as any), 'needs parse and run'],
    ['with a misspelt gate', () => fromRunnableTool(plain, { aproval: true } as any), '"aproval" is unknown'],
    ['as a toolset', () => fromRunnableTool({ type: 'browser_toolset_20260801' } as any), 'are not supported'],
  ])('%s is refused at once', (_, define, message) => {
    expect(define).toThrow(message);
  });
});

test('a JSON schema may hold patterns written for other languages', async () => {
  const input_schema = {
    type: 'object',
    properties: { code: { type: 'string', pattern: '^\\w+\\-\\d$' }, name: { type: 'string', pattern: '^\\p{L}+$' } },
  };
  const check: any = defineTool({ name: 'check', description: 'Checks.', input_schema, run: () => 'ok' });
  expect(await check.parse({ code: 'a-1', name: 'Zoë' })).toEqual({ value: { code: 'a-1', name: 'Zoë' } });
  expect(await check.parse({ code: 'a1' })).toEqual({ error: expect.stringContaining('must match pattern') });
});
