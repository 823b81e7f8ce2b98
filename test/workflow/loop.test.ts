import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { reply, startHarness } from 'durable-claude/testing';
import { defineAgent } from 'durable-claude';
import { findTemporalBinary } from '../../dist/dev-server/temporal-binary';
import { address, answer, eventually, latch, messagesIn, newId, resultsIn, setUp, sleep, tool } from '../support';

const SERVER_CALL = { type: 'server_tool_use', id: 'srvtoolu_1', name: 'web_search', input: { query: 'x' } };
const SERVER_RESULT = { type: 'web_search_tool_result', tool_use_id: 'srvtoolu_1', content: [] };

describe('the loop', () => {
  test('runs a reply’s calls together, and answers them in call order in one message', async () => {
    const secondRan = latch();
    const tools = [
      tool('first', () => secondRan.opened.then(() => 'one')),
      tool('second', () => (secondRan.open(), { two: 2 })),
    ];
    const calls = [
      { id: 'a', name: 'first', input: {} },
      { id: 'b', name: 'second', input: {} },
    ];
    const { run, claude } = await setUp({ tools, script: [reply.calls(calls), 'Done'] });
    expect(await run()).toMatchObject({ text: 'Done', stopReason: 'end_turn', steps: 2 });
    expect(messagesIn(claude.requests[1])).toHaveLength(3);
    expect(resultsIn(claude.requests[1])).toEqual([
      { type: 'tool_result', tool_use_id: 'a', content: 'one' },
      { type: 'tool_result', tool_use_id: 'b', content: '{"two":2}' },
    ]);
  });

  test.each([
    [{ limits: { maxParallelCalls: 2 } }, 2],
    [{ parallelCalls: false }, 1],
  ])('with %j, runs at most %d calls at once', async (options, most) => {
    const started = [];
    let running = 0;
    let peak = 0;
    const work = tool('work', async ({ n }) => {
      started.push(n);
      peak = Math.max(peak, ++running);
      await eventually(() => peak >= most);
      await sleep(100);
      running--;
    });
    const calls = [0, 1, 2, 3].map((n) => ({ name: 'work', input: { n } }));
    await (await setUp({ ...options, tools: [work], script: [reply.calls(calls), 'Done'] })).run();
    expect(peak).toBe(most);
    expect(most === 1 ? started : started.toSorted((a, b) => a - b)).toEqual([0, 1, 2, 3]);
  });

  test('sends blocks back as they came, unknown types and fields included', async () => {
    const content = [
      { type: 'thinking', thinking: '', signature: 'opaque' },
      { type: 'from_the_future', payload: { deep: [1] } },
      { type: 'tool_use', id: 'a', name: 'look', input: {}, toolset_name: 'kit', novel: true },
    ];
    const { run, claude } = await setUp({ tools: [tool('look', () => 'ok')], script: [reply.blocks(content), 'Done'] });
    await run();
    expect(messagesIn(claude.requests[1])[1]).toEqual({ role: 'assistant', content });
    expect(resultsIn(claude.requests[1])[0].toolset_name).toBe('kit');
  });

  test('sums usage per model, with cache reads and writes, and caches by default', async () => {
    const usage = { input_tokens: 1, output_tokens: 2, cache_creation_input_tokens: 3, cache_read_input_tokens: 4 };
    const script = [
      reply.call('t', {}, { usage }),
      reply.call('t', {}, { usage }),
      reply.text('Done', { usage, model: 'claude-other' }),
    ];
    const { run, claude } = await setUp({ tools: [tool('t', () => 'ok')], script });
    expect((await run()).usage).toEqual({
      'claude-sonnet-5-6': {
        input_tokens: 2,
        output_tokens: 4,
        cache_creation_input_tokens: 6,
        cache_read_input_tokens: 8,
      },
      'claude-other': usage,
    });
    expect(claude.requests[1].body.messages.at(-1).content[0].cache_control).toEqual({ type: 'ephemeral' });
  });

  test('passes params and betas on, and can turn caching off', async () => {
    const params = { max_tokens: 99, cache_control: null, betas: ['some-beta'], stop_sequences: ['END'] };
    const { run, claude } = await setUp({
      system: 'Be brief.',
      params,
      script: [reply.text('Hi', { stopReason: 'stop_sequence' })],
    });
    expect(await run()).toMatchObject({ text: 'Hi', stopReason: 'stop_sequence' });
    const { body, headers } = claude.requests[0];
    expect(body).toMatchObject({ system: 'Be brief.', max_tokens: 99, stop_sequences: ['END'] });
    expect(JSON.stringify(body)).not.toContain('cache_control');
    expect(headers['anthropic-beta']).toContain('some-beta');
  });

  test('mends half an emoji in a message, and leaves whole ones alone', async () => {
    const { run, claude } = await setUp({ script: ['Hi'] });
    await run('😀 and \ud83d');
    expect(claude.requests[0].body.messages[0].content).toBe('😀 and \ufffd');
  });

  test('leaves out an empty text block beside a call', async () => {
    const call = { type: 'tool_use', id: 'a', name: 't', input: {} };
    const { run, claude } = await setUp({
      tools: [tool('t', () => 'ok')],
      script: [reply.blocks([{ type: 'text', text: '' }, call]), 'Done'],
    });
    await run();
    expect(messagesIn(claude.requests[1])[1].content).toEqual([call]);
  });

  test('keeps an empty reply out of the transcript', async () => {
    const { chat, claude } = await setUp({ script: [reply.blocks([]), 'Now I answer'] });
    expect((await answer(chat, 'One')).text).toBe('');
    expect((await answer(chat, 'Two')).text).toBe('Now I answer');
    expect(claude.rejections).toEqual([]);
  });

  test('runs a repeated call once, and gives calls that only share an id their own', async () => {
    const ran = [];
    const call = (n) => ({ id: 'same', name: 't', input: { n } });
    const script = [reply.calls([call(1), call(1), call(2)]), reply.calls([call(3)]), 'Done'];
    const keys = new Set();
    const { run, claude } = await setUp({
      script,
      tools: [tool('t', ({ n }, { idempotencyKey }) => (ran.push(n), keys.add(idempotencyKey), n))],
    });
    await run();
    expect(ran.toSorted((a, b) => a - b)).toEqual([1, 2, 3]);
    expect(keys.size).toBe(3);
    expect(claude.rejections).toEqual([]);
  });
});

describe('stop reasons', () => {
  test('a paused reply goes back unchanged, with no user message', async () => {
    const script = [
      reply.blocks([SERVER_CALL], { stopReason: 'pause_turn' }),
      reply.blocks([SERVER_RESULT, { type: 'text', text: 'Found' }]),
    ];
    const { run, claude } = await setUp({ script });
    expect((await run()).text).toBe('Found');
    expect(messagesIn(claude.requests[1]).slice(1)).toEqual([{ role: 'assistant', content: [SERVER_CALL] }]);
  });

  test('endless pauses fail the turn, and leave the conversation usable', async () => {
    let n = 0;
    const { chat, claude } = await setUp({
      script: () => reply.blocks([{ ...SERVER_CALL, id: `srvtoolu_${++n}` }], { stopReason: 'pause_turn' }),
    });
    await expect(answer(chat, 'Search')).rejects.toMatchObject({ code: 'unexpected_stop' });
    expect(claude.requests).toHaveLength(11);
    claude.play(['Fine']);
    expect((await answer(chat, 'Never mind')).text).toBe('Fine');
    expect(claude.rejections).toEqual([]);
  });

  test('a container goes with every later request', async () => {
    const content = [
      { type: 'server_tool_use', id: 'srvtoolu_1', name: 'code_execution', input: {} },
      {
        type: 'tool_use',
        id: 'a',
        name: 't',
        input: {},
        caller: { type: 'code_execution_20250825', tool_id: 'srvtoolu_1' },
      },
    ];
    const container = { id: 'container_1', expires_at: '2020-01-01T00:00:00Z' };
    const done = [
      { type: 'code_execution_tool_result', tool_use_id: 'srvtoolu_1', content: {} },
      { type: 'text', text: 'Done' },
    ];
    const { chat, claude } = await setUp({
      tools: [tool('t', () => 'ok')],
      script: [reply.blocks(content, { message: { container } }), reply.blocks(done), 'Again'],
    });
    await answer(chat, 'One');
    await answer(chat, 'Two');
    expect(claude.requests.map(({ body }) => body.container)).toEqual([undefined, 'container_1', 'container_1']);
  });

  test('a reply that can be resumed goes on by its token', async () => {
    const stop_details = { type: 'server_timeout', resumption: { type: 'available', token: 'opaque' } };
    const script = [reply.text('Part one', { stopReason: 'server_timeout', message: { stop_details } }), 'Part two'];
    const { run, claude } = await setUp({ params: { resumption: { type: 'enabled' } }, script });
    await run();
    expect(claude.requests[1].body.resumption).toEqual({ type: 'enabled', token: 'opaque' });
    expect(messagesIn(claude.requests[1]).at(-1).role).toBe('assistant');
  });

  test.each(['schema_enforcement_failed', 'server_timeout'])('%s is discarded and asked again', async (stopReason) => {
    const ran = jest.fn();
    const { run, claude } = await setUp({
      tools: [tool('t', ran)],
      script: [reply.call('t', {}, { stopReason }), 'Done'],
    });
    expect((await run()).text).toBe('Done');
    expect(ran).not.toHaveBeenCalled();
    expect(messagesIn(claude.requests[1])).toHaveLength(1);
  });

  test.each([
    ['refusal', 'refusal', ''],
    ['something_new', 'unexpected_stop', 'So far'],
    [null, 'unexpected_stop', 'So far'],
    ['model_context_window_exceeded', 'context_window', 'So far'],
  ])('%s runs nothing, and fails with %s', async (stopReason, code, text) => {
    const ran = jest.fn();
    const { run } = await setUp({
      tools: [tool('t', ran)],
      script: [reply.call('t', {}, { stopReason, text: 'So far', usage: { output_tokens: 7 } })],
    });
    await expect(run()).rejects.toMatchObject({
      name: 'AgentError',
      code,
      text,
      usage: { 'claude-sonnet-5-6': { output_tokens: 7 } },
    });
    expect(ran).not.toHaveBeenCalled();
  });

  test('an answer cut off by max_tokens fails with its text', async () => {
    const { run } = await setUp({ script: [reply.text('Once upon a', { stopReason: 'max_tokens' })] });
    await expect(run()).rejects.toMatchObject({ code: 'max_tokens', text: 'Once upon a' });
  });
});

describe('starting a run', () => {
  test('any Temporal client can start one, and gets the result', async () => {
    const { client, taskQueue, agents } = await setUp({ script: ['Hello'] });
    const workflowId = newId();
    const result = await client.workflow.execute('claudeAgent', {
      taskQueue,
      workflowId,
      args: [{ agent: 'test', message: 'Hi' }],
    });
    expect(result).toMatchObject({ text: 'Hello', stopReason: 'end_turn', steps: 1 });
    expect(await eventually(async () => (await agents.list({ status: 'closed' }))[0])).toMatchObject({
      id: workflowId,
      agent: 'test',
    });
  });

  test('so can the temporal command', async () => {
    const { taskQueue } = await setUp({ script: ['Hello from Claude'] });
    const { stdout } = await promisify(execFile)(await findTemporalBinary(), [
      ...`workflow execute --address ${address} --type claudeAgent --task-queue ${taskQueue} --output json`.split(' '),
      '--input={"agent":"test","message":"Hello"}',
    ]);
    expect(JSON.parse(stdout).result).toMatchObject({ text: 'Hello from Claude', stopReason: 'end_turn' });
  });

  test('malformed input fails the run, and says what is wrong', async () => {
    const { client, taskQueue } = await setUp();
    for (const [args, message] of [
      [[], /must be one object/],
      [[{ agent: 'test', message: [{ type: 'text' }] }], /needs the string "text" in block 0/],
      [[{ agent: 'nobody', message: 'Hi' }], /No agent is named "nobody". This worker serves: test/],
    ] as const) {
      const run = client.workflow.execute('claudeAgent', { taskQueue, workflowId: newId(), args: [...args] });
      await expect(run).rejects.toMatchObject({ cause: { message: expect.stringMatching(message) } });
    }
  });

  test('repeating a run under its id gives its result, and another run under that id is refused', async () => {
    const { run, claude } = await setUp({ script: ['Once'] });
    expect(await run('Hi')).toEqual(await run('Hi'));
    expect(claude.requests).toHaveLength(1);
    await expect(run('Something else')).rejects.toMatchObject({ code: 'id_in_use' });
  });

  test('the harness tests an agent on a server of its own', async () => {
    const agent = defineAgent({ name: 'mine', tools: [tool('t', () => 'ok')] });
    const harness = await startHarness({ agents: [agent], script: [reply.call('t', {}), 'Done'] });
    try {
      expect((await harness.agents.run('mine', { message: 'Go' })).text).toBe('Done');
      expect(resultsIn(harness.claude.requests[1])[0].content).toBe('ok');
    } finally {
      await harness.close();
    }
  });
});
