// What the API has cached is not paid for again.
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { answer, callsThenDone, isSummary, setUp, tool } from '../support';

const MODEL = 'claude-sonnet-5-6';
const LONG = 'A long question. '.repeat(4000);

test.each([
  ['an answer of many blocks', [reply.blocks(Array(25).fill({ type: 'text', text: 'A passage.' })), 'Two']],
  ['many calls at once', ['One', reply.calls(Array(15).fill({ name: 'read', input: {} })), 'Two']],
])('the request after %s reads what the last one wrote', async (_, script) => {
  const { chat, claude } = await setUp({ system: 'Be brief.', tools: [tool('read', () => 'ok')], script });
  await answer(chat, LONG);
  const { usage, steps } = await answer(chat, 'And?');
  expect(usage[MODEL].cache_read_input_tokens).toBeGreaterThan(17_000 * steps);
  expect(usage[MODEL].cache_creation_input_tokens).toBeLessThan(1000);
  for (const { body } of claude.requests) expect(body).not.toHaveProperty('cache_control');
});

test('an agent’s own breakpoints leave the request within the API’s four', async () => {
  const marked = (text) => ({ type: 'text', text, cache_control: { type: 'ephemeral' } });
  const { chat, claude } = await setUp({ system: ['a', 'b', 'c'].map(marked), script: () => 'Fine' });
  await answer(chat, [marked(LONG)]);
  const { usage } = await answer(chat, [marked('And?')]);
  expect([claude.rejections, usage[MODEL].cache_read_input_tokens > 17_000]).toEqual([[], true]);
});

describe('a summary', () => {
  const read = tool('read', () => 'x'.repeat(8000));
  const options = { system: 'Be brief.', tools: [read], contextWindow: 20_000 };
  const summariesIn = (claude) => claude.requests.map(({ body }) => body).filter(isSummary);

  test('reads the conversation from the cache', async () => {
    const script = callsThenDone('read', 9, { thinking: 'Read on.' });
    const { run, claude } = await setUp({
      ...options,
      params: { thinking: { type: 'adaptive' }, output_config: { effort: 'low' }, stop_sequences: ['END'] },
      script: (request) => (isSummary(request) ? reply.text('So far.', { model: 'summary' }) : script.shift()),
    });
    const { summary } = (await run()).usage;
    expect(summary.cache_read_input_tokens).toBeGreaterThan(12_000);
    expect(summary.input_tokens + summary.cache_creation_input_tokens).toBeLessThan(500);
    expect(summariesIn(claude).map((body) => body.stop_sequences)).toEqual([undefined]);
    expect(claude.rejections).toEqual([]);
  });

  test.each([
    ['calls a tool', reply.call('pay', {}, { text: 'Paying.' })],
    ['keeps to its role', 'NONE'],
  ])('is asked for as plain text if Claude %s instead', async (_, first) => {
    const pay = jest.fn();
    const [script, summaries] = [callsThenDone('read', 9), [first, 'Half.', 'So far.']];
    const { chat, claude } = await setUp({
      ...options,
      tools: [read, tool('pay', pay)],
      script: (request) => (isSummary(request) ? summaries : script).shift(),
    });
    await answer(chat, 'Go');
    expect((await chat.transcript())[0].content).toContain('So far.');
    expect(summariesIn(claude).map(({ tools }) => tools?.length)).toEqual([2, undefined, undefined]);
    expect(pay).not.toHaveBeenCalled();
  });

  test.each([
    ['tools that the API would run', { params: { mcp_servers: [{ type: 'url', name: 'a', url: 'https://a.test' }] } }],
    ['an output schema', { output: z.object({}) }],
  ])('is never asked for with %s', async (_, more) => {
    const script = [...callsThenDone('read', 9).slice(0, -1), '{}'];
    const { run, claude } = await setUp({
      ...options,
      ...more,
      script: (request) => (isSummary(request) ? 'So far.' : script.shift()),
    });
    await run();
    expect(summariesIn(claude).map((body) => body.mcp_servers ?? body.output_config)).toEqual([undefined, undefined]);
  });
});
