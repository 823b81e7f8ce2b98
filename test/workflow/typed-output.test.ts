import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { answer, setUp, tool } from '../support';

const output = z.object({
  resolved: z.boolean(),
  score: z.number().min(1).max(5),
  tags: z.array(z.string()).default([]),
});

test('the API is given the schema, no tool is forced, and the answer is parsed', async () => {
  const { run, claude } = await setUp({
    output,
    tools: [tool('look', () => 'seen')],
    params: { output_config: { effort: 'low' } },
    script: [reply.call('look', {}, { text: 'Not JSON, and not final.' }), '{"resolved":true,"score":5}'],
  });
  expect((await run()).output).toEqual({ resolved: true, score: 5, tags: [] });
  const { output_config, tool_choice } = claude.requests[0].body;
  expect(output_config).toMatchObject({ effort: 'low', format: { type: 'json_schema', schema: { type: 'object' } } });
  expect(tool_choice).toBeUndefined();
  expect(claude.rejections).toEqual([]);
});

test('a wrong answer is asked for again, with the reason', async () => {
  const { run, claude } = await setUp({
    output,
    script: ['Sure!', '{"resolved":true,"score":9}', '{"resolved":true,"score":1}'],
  });
  expect((await run()).output).toMatchObject({ score: 1 });
  expect(claude.requests[1].body.messages.at(-1).content).toContain('not valid JSON');
  expect(claude.requests[2].body.messages.at(-1).content).toContain('score:');
});

test('three wrong answers fail the turn with the last, and the conversation goes on', async () => {
  const { chat } = await setUp({ output, script: ['{}', '{}', '{"score":2}', '{"resolved":false,"score":2}'] });
  await expect(answer(chat, 'Go')).rejects.toMatchObject({ code: 'invalid_output', text: '{"score":2}', steps: 3 });
  expect((await answer(chat, 'Again')).output).toMatchObject({ resolved: false });
});

test('an answer cut off by max_tokens is asked for again with more room', async () => {
  const { run, claude } = await setUp({
    output,
    script: [reply.text('{"resolved":tr', { stopReason: 'max_tokens' }), '{"resolved":true,"score":3}'],
  });
  expect((await run()).output).toMatchObject({ score: 3 });
  expect(claude.requests.map(({ body }) => body.max_tokens)).toEqual([64_000, 128_000]);
});

test('an output that JSON cannot hold fails the turn, after one request', async () => {
  const { run, claude } = await setUp({
    output: z.object({ cents: z.string().transform(BigInt) }),
    script: () => '{"cents":"7"}',
  });
  await expect(run()).rejects.toMatchObject({ code: 'invalid_output', message: expect.stringContaining('bigint') });
  expect(claude.requests).toHaveLength(1);
});
