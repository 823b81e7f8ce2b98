import { WorkflowClient } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { defineTool, ToolError } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { afterTest, answer, resultsIn, setUp, tool } from '../support';

const QUICK = { retry: { initialInterval: 10 } };

/** Calls each tool once, and returns the results by tool name. */
async function callAll(tools, { inputs = {}, ...options }: any = {}) {
  const calls = tools.map(({ name }) => ({ name, id: name, input: inputs[name] ?? {} }));
  const staged = await setUp({ tools, script: [reply.calls(calls), 'Done'], ...options });
  expect((await staged.run()).text).toBe('Done');
  expect(staged.claude.rejections).toEqual([]);
  const results = Object.fromEntries(
    resultsIn(staged.claude.requests[1]).map((result) => [result.tool_use_id, result]),
  );
  return { ...staged, results };
}

const returning = (values) => Object.entries(values).map(([name, value]) => tool(name, () => value));
const contents = (results) =>
  Object.fromEntries(Object.entries<any>(results).map(([name, { content }]) => [name, content]));

describe('results', () => {
  test('reach Claude as text, JSON or blocks, cut to the agent’s limit', async () => {
    const image = { type: 'image', source: { type: 'url', url: 'https://example.com/a.png' } };
    const values = { text: 'plain', json: { a: 1 }, image, nothing: undefined, long: 'abcd😀😀' };
    const { results } = await callAll(returning(values), { limits: { maxResultChars: 7 } });
    expect(contents(results)).toEqual({
      text: 'plain',
      json: '{"a":1}',
      image: [image],
      nothing: '(no output)',
      long: expect.stringMatching(/^abcd😀\n/),
    });
    expect(Object.values<any>(results).filter((result) => result.is_error)).toEqual([]);
  });

  test('that JSON cannot hold become errors that say why, and the tool is not run again', async () => {
    const run = jest.fn(() => ({ tags: new Set([1]) }));
    const { results } = await callAll([tool('set', run)]);
    expect(results.set).toMatchObject({ is_error: true, content: expect.stringContaining('"tags" is of type Set') });
    expect(run).toHaveBeenCalledTimes(1);
  });

  test('4 MB of text runs once, and is cut with a notice', async () => {
    const run = jest.fn(() => 'x'.repeat(4_000_000));
    const { results } = await callAll([tool('big', run)]);
    expect(run).toHaveBeenCalledTimes(1);
    expect(results.big.content).toMatch(/^x{100000}\n\n\[Truncated.* 100000 of 4000000 characters/);
  });
});

describe('failures', () => {
  test('a throw is tried three times under one key, then reported without a stack', async () => {
    const calls = [];
    const { results } = await callAll([
      tool(
        'flaky',
        (_, { idempotencyKey, attempt }) => {
          calls.push([idempotencyKey, attempt]);
          throw new Error(`No luck\n${new Error('inner').stack}`);
        },
        QUICK,
      ),
    ]);
    expect(calls).toEqual([1, 2, 3].map((attempt) => [calls[0][0], attempt]));
    expect(results.flaky).toMatchObject({ is_error: true, content: 'flaky failed 3 times: No luck\nError: inner' });
  });

  test('a later attempt may succeed', async () => {
    const { results } = await callAll([
      tool('flaky', (_, { attempt }) => (attempt < 3 ? Promise.reject(new Error('Not yet')) : 'ok'), QUICK),
    ]);
    expect(results.flaky).toEqual({ type: 'tool_result', tool_use_id: 'flaky', content: 'ok' });
  });

  test('anything can be thrown', async () => {
    const thrown = {
      blank: new Error(),
      nothing: undefined,
      text: 'just text',
      object: { code: 7 },
      silent: new ToolError(''),
    };
    const { results } = await callAll(
      Object.entries(thrown).map(([name, value]) =>
        tool(name, () => Promise.reject(value), { retry: { maximumAttempts: 1 } }),
      ),
    );
    expect(contents(results)).toEqual({
      blank: 'blank failed: Error with no message',
      nothing: 'nothing failed: an error with no message',
      text: 'text failed: just text',
      object: 'object failed: { code: 7 }',
      silent: 'The tool reported an error, and gave no reason.',
    });
  });

  test('a ToolError, a non-retryable failure and an atMostOnce tool are not retried', async () => {
    const runs = [];
    const failing = (name, error, options = {}) => tool(name, () => (runs.push(name), Promise.reject(error)), options);
    const { results, client, id } = await callAll([
      failing('told', new ToolError('No such order.')),
      failing('final', ApplicationFailure.nonRetryable('Card declined')),
      failing('once', new Error('Boom'), { atMostOnce: true }),
    ]);
    expect(contents(results)).toEqual({
      told: 'No such order.',
      final: 'final failed: Card declined',
      once: expect.stringMatching(/^once did not finish \(Boom\). Outcome unknown/),
    });
    expect(runs).toHaveLength(3);
    const { events } = await client.workflow.getHandle(id).fetchHistory();
    expect(events.filter((event) => event.workflowTaskFailedEventAttributes)).toEqual([]);
  });

  test('a timeout aborts the signal and counts as a failure, or as an unknown outcome', async () => {
    const signals = [];
    const hang = (_, { signal }) => (signals.push(signal), new Promise(() => {}));
    const { results } = await callAll([
      tool('slow', hang, { timeout: 50, ...QUICK }),
      tool('once', hang, { timeout: 50, atMostOnce: true }),
    ]);
    expect(results.slow.content).toBe('slow failed 3 times: It timed out after 50 ms.');
    expect(results.once.content).toContain('Outcome unknown');
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true, true, true]);
  });

  test('invalid input and unknown tools tell Claude what to change', async () => {
    const run = jest.fn();
    const tools = [
      defineTool({ name: 'zod', description: '', input: z.object({ id: z.string() }), run }),
      defineTool({
        name: 'json',
        description: '',
        input_schema: { type: 'object', properties: { day: { type: 'string', format: 'date' } } },
        run,
      }),
    ];
    const calls = [
      { name: 'zod', input: { id: 1 } },
      { name: 'json', input: { day: 'soon' } },
      { name: 'constructor', input: {} },
    ];
    const staged = await setUp({ tools, script: [reply.calls(calls), 'Done'] });
    await staged.run();
    expect(resultsIn(staged.claude.requests[1])).toMatchObject([
      { is_error: true, content: expect.stringMatching(/id: .*expected string/) },
      { is_error: true, content: expect.stringMatching(/input\/day must match format "date"/) },
      { is_error: true, content: 'There is no tool named "constructor". The tools are: zod, json.' },
    ]);
    expect(run).not.toHaveBeenCalled();
  });
});

test('defaults and transforms apply before the tool, and strict schemas lose what the API refuses', async () => {
  const input = z.object({ count: z.number().min(1).default(5), day: z.string().transform((day) => new Date(day)) });
  const run = ({ count, day }) => `${count} in ${day.getUTCFullYear()}`;
  const tools = [
    defineTool({ name: 'plain', description: '', input, run }),
    defineTool({ name: 'strict', description: '', strict: true, input, run }),
  ];
  const { results, claude } = await callAll(tools, {
    inputs: { plain: { day: '2030-01-01' }, strict: { day: '2030-01-01', count: 0 } },
  });
  expect(claude.requests[0].body.tools[0].input_schema.required).toEqual(['day']);
  expect(results.plain.content).toBe('5 in 2030');
  expect(results.strict.content).toContain('Invalid input');
});

test('a local tool schedules no activity, is retried, and falls back to one for a large result', async () => {
  const flaky = tool('flaky', (_, { attempt }) => (attempt < 2 ? Promise.reject(new Error('Not yet')) : 'ok'), {
    local: true,
    ...QUICK,
  });
  const large = tool('large', () => 'x'.repeat(300_000), { local: true });
  const { results, client, id } = await callAll([flaky, large], { limits: { maxResultChars: 500_000 } });
  expect(results.flaky.content).toBe('ok');
  expect(results.large.content).toHaveLength(300_000);
  const { events } = await client.workflow.getHandle(id).fetchHistory();
  const scheduled = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
  expect(scheduled.filter((name) => name === 'claudeAgent.tool')).toHaveLength(1);
});

test.each([
  ['has them cached', undefined, 0],
  ['has lost them', 20_000, 1],
])('large results reach Claude as the transcript holds them, when the worker %s', async (_, cacheBytes, queries) => {
  const sizes = [10, 6000, 700];
  const { chat, claude } = await setUp({
    tools: [tool('read', ({ size }) => 'x'.repeat(size))],
    script: [reply.calls(sizes.map((size) => ({ name: 'read', input: { size } }))), 'Done'],
    worker: { cacheBytes },
  });
  const query = jest.spyOn(WorkflowClient.prototype as any, '_queryWorkflowHandler');
  afterTest(() => query.mockRestore());
  await answer(chat, 'Go');
  expect(query.mock.calls.filter(([{ args }]: any) => args[0].view.name === 'transcript')).toHaveLength(queries);
  expect(resultsIn(claude.requests[1]).map(({ content }) => content.length)).toEqual(sizes);
  expect(JSON.stringify(claude.requests[1].body.messages)).toBe(JSON.stringify((await chat.transcript()).slice(0, 3)));
});
