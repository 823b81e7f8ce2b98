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

  const SUMMARY = reply.text('<summary>So far.</summary>', { model: 'summary' });
  afterEach(() => jest.restoreAllMocks());

  test('reads what the last request cached, though all that was cached before it has expired', async () => {
    const script = callsThenDone('read', 9, { thinking: 'Read on.' });
    const { chat, claude } = await setUp({
      ...options,
      params: { thinking: { type: 'adaptive' }, output_config: { effort: 'low' }, stop_sequences: ['END'] },
      script: (request) => {
        if (isSummary(request)) return SUMMARY;
        claude.expireCache();
        return script.shift();
      },
      tools: [tool('read', ({ step }) => 'x'.repeat(step < 5 ? 12_000 : 1200))],
    });
    const { summary } = (await answer(chat, 'Go')).usage;
    expect(summary.cache_read_input_tokens).toBeGreaterThan(15_000);
    expect([summary.cache_creation_input_tokens, summary.input_tokens < 500]).toEqual([0, true]);
    expect(summariesIn(claude).map((body) => body.stop_sequences)).toEqual([undefined]);
    expect(summariesIn(claude)[0].messages.at(-1).content).toMatch(/last \d of your replies/);
    expect((await chat.transcript())[0].content).toMatch(/<summary>\nSo far.\n<\/summary>$/);
    expect(claude.rejections).toEqual([]);
  });

  test.each([
    ['is warm', 0, undefined, true],
    ['has gone cold', 6, undefined, false],
    ['lasts an hour', 6, '1h', true],
  ])('writes nothing to a cache that %s, and reads no turn that can be rewound', async (_, minutes, ttl, isRead) => {
    const { chat, claude } = await setUp({
      ...options,
      params: { cache_control: { type: 'ephemeral', ttl } },
      script: (request) => (isSummary(request) ? SUMMARY : 'A long answer. '.repeat(80)),
    });
    await answer(chat, 'earlier '.repeat(7200));
    await answer(chat, 'regretted '.repeat(300), { messageId: 'regretted' });
    if (!isRead) claude.expireCache();
    const now = Date.now;
    jest.spyOn(Date, 'now').mockImplementation(() => now() + minutes * 60_000);
    const { summary } = (await answer(chat, 'latest '.repeat(500))).usage;
    expect([summary.cache_read_input_tokens > 12_000, summary.cache_creation_input_tokens]).toEqual([isRead, 0]);
    expect(JSON.stringify(summariesIn(claude))).not.toMatch(/regretted|latest latest/);
    await chat.rewind('regretted');
  });

  test.each([
    ['calls a tool', reply.call('pay', {}, { text: 'Paying.' })],
    ['keeps to its role', 'I can only help with your orders.'],
    ['writes nothing between the tags', '<summary> </summary>'],
    ['declines', reply.blocks([], { stopReason: 'refusal' })],
    ['runs out of room', reply.text('<summary>The user</summary>', { stopReason: 'max_tokens' })],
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
