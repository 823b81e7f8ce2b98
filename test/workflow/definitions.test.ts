import { defineAgent, defineTool, subAgent } from 'durable-claude';
import { agentPlugin } from 'durable-claude/worker';
import { z } from 'zod';
import { stage, tool } from '../support';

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
  ['messages in params', { params: { messages: [] } }, /params cannot set "messages"/],
  ['a misspelt limit', { limits: { maxStep: 3 } }, /"maxStep" is unknown/],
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

test('a schema that cannot be made strict stops the worker from starting', async () => {
  const { startWorker } = await stage();
  const loose = tool('loose', () => 'ok', { strict: true, input: z.object({ anything: z.any() }) });
  await expect(startWorker(defineAgent({ name: 'a', tools: [loose] }))).rejects.toThrow(/^Tool "loose"/);
});
