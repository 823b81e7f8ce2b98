// Nothing that may be billed escapes the budgets, and no retry of it is unbounded.
import { defineAgent, subAgent } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import { answer, eventually, isSummary, latch, messagesIn, setUp, tool, untilStatus } from '../support';

const MODEL = 'claude-sonnet-5-6';
const costing = (input_tokens) => ({
  usage: { input_tokens, output_tokens: 0, cache_creation_input_tokens: 0, cache_read_input_tokens: 0 },
});
const total = (usage) => Object.values<number>(usage[MODEL]).reduce((sum, count) => sum + count);

describe('a stream that is always cut', () => {
  test('spends the budget', async () => {
    const { run, claude } = await setUp({
      limits: { maxTokens: 2500 },
      script: () => fault.cut('Half', costing(1000)),
    });
    await expect(run('Go', { timeout: '20s' })).rejects.toMatchObject({
      code: 'token_limit',
      usage: { [MODEL]: { input_tokens: 3000 } },
    });
    expect(claude.requests).toHaveLength(3);
  });

  test('blocks the turn after a few tries, and each resume buys one more', async () => {
    const { chat, claude } = await setUp({ script: () => fault.cut('Half', costing(1000)) });
    const turn = await chat.send('Go');
    expect((await untilStatus(chat, 'blocked')).blocked.reason).toContain('may have been billed');
    expect(claude.requests).toHaveLength(4);
    await chat.resume();
    await eventually(async () => (await chat.state()).usage[MODEL].input_tokens === 5000);
    await untilStatus(chat, 'blocked');
    claude.play([reply.text('Whole', costing(1000))]);
    await chat.resume();
    expect(await turn.result()).toMatchObject({ text: 'Whole', usage: { [MODEL]: { input_tokens: 6000 } } });
  });

  test('blocks the turn too when the transcript is still nearly full after its summary', async () => {
    const { agents, claude, id } = await setUp({
      contextWindow: 2000,
      script: (request) => (isSummary(request) ? 's'.repeat(1000) : fault.cut('Half')),
    });
    const messages = [
      { role: 'user', content: 'a'.repeat(3000) },
      { role: 'assistant', content: 'Noted' },
    ];
    const chat = agents.conversation('test', { id, messages });
    await chat.send('b'.repeat(5250));
    await eventually(async () => claude.requests.length > 20 || (await chat.state()).status === 'blocked');
    expect(claude.requests.map(({ body }) => isSummary(body))).toEqual([true, false, false, false, false]);
  });
});

test('a stopped reply’s tokens are counted', async () => {
  const { chat } = await setUp({ script: [fault.silence('x'.repeat(350), costing(1000))] });
  const turn = await chat.send('Go');
  for await (const event of turn.events()) if (event.type === 'text') break;
  await chat.stop();
  const usage = { [MODEL]: { input_tokens: 1000, output_tokens: 100 } };
  await expect(turn.result()).rejects.toMatchObject({ code: 'stopped', usage });
  expect(await chat.state()).toMatchObject({ usage });
});

test('a reply that a worker’s shutdown cuts short is counted', async () => {
  const { chat, agent, worker, startWorker } = await setUp({
    script: [fault.silence('Half', costing(1000)), reply.text('Whole', costing(1))],
  });
  const turn = await chat.send('Go');
  for await (const event of turn.events()) if (event.type === 'text') break;
  await worker.stop();
  await startWorker(agent);
  expect(await turn.result()).toMatchObject({ text: 'Whole', usage: { [MODEL]: { input_tokens: 1001 } } });
});

test('parallel sub-agents share what is left of the budget, at any depth', async () => {
  const worker = defineAgent({ name: 'worker', system: 'worker', tools: [tool('work', () => 'more')] });
  const lead = defineAgent({ name: 'lead', system: 'lead', tools: [subAgent(worker, { description: 'Works.' })] });
  const two = (name) =>
    reply.calls(
      [1, 2].map(() => ({ name, input: { task: 'Go' } })),
      costing(0),
    );
  const { run } = await setUp({
    tools: [subAgent(lead, { description: 'Leads.' })],
    limits: { maxTokens: 8000 },
    script({ system }) {
      const role = JSON.stringify(system ?? '');
      if (role.includes('worker')) return reply.call('work', {}, costing(1000));
      return two(role.includes('lead') ? 'worker' : 'lead');
    },
  });
  const { code, usage } = await run().catch((error) => error);
  expect([code, total(usage)]).toEqual(['token_limit', 8000]);
});

test('cached tokens, hour-long writes and searches are priced, under Bedrock’s name for the model too', async () => {
  const usage = {
    input_tokens: 0,
    output_tokens: 0,
    cache_read_input_tokens: 100_000,
    cache_creation_input_tokens: 30_000,
    cache_creation: { ephemeral_1h_input_tokens: 10_000, ephemeral_5m_input_tokens: 20_000 },
    server_tool_use: { web_search_requests: 3, web_fetch_requests: 0 },
  };
  const { run } = await setUp({
    prices: { [`us.anthropic.${MODEL}-v1:0`]: { input: 2, output: 10 }, dearest: { input: 100, output: 100 } },
    script: [reply.text('Done', { usage })],
  });
  expect((await run()).cost).toBeCloseTo(0.1 * 0.2 + 0.02 * 2.5 + 0.01 * 4 + 0.03, 8);
});

describe('a price with tiers', () => {
  const model = 'claude-haiku-5-5';
  const prices = { [model]: { input: 1, output: 0, tiers: [{ above: 100_000, input: 5, output: 0 }] } };

  test('is chosen for each request, by the size of its prompt', async () => {
    const cached = { usage: { ...costing(1).usage, cache_read_input_tokens: 100_000 } };
    const { run } = await setUp({
      model,
      prices,
      limits: { maxCost: 0.5 },
      tools: [tool('work', () => 'more')],
      script: [costing(60_000), costing(100_000), cached, costing(155_000)].map((used) => reply.call('work', {}, used)),
    });
    const { code, cost, usage } = await run().catch((error) => error);
    expect([code, Object.keys(usage)]).toEqual(['cost_limit', [model, `${model} (over 100000)`]]);
    expect(cost).toBeCloseTo(0.06 + 0.1 + 0.050005 + 0.775, 8);
  });

  test('holds for a sub-agent that has no prices of its own, and for its batches', async () => {
    const helper = defineAgent({ name: 'helper', model, batch: true });
    const { run } = await setUp({
      model,
      prices,
      tools: [subAgent(helper, { description: 'Helps.' })],
      script: [
        reply.call('helper', { task: 'Go' }, costing(0)),
        reply.text('Helped', { ...costing(200_000), model: `${model}-20261101` }),
        reply.text('Done', costing(0)),
      ],
    });
    expect((await run()).cost).toBeCloseTo(0.5, 8);
  });
});

test('two conversations share the cache of a long system prompt', async () => {
  const { agents, claude } = await setUp({ system: 'A long prompt. '.repeat(1000), script: ['One', 'Two'] });
  await agents.run('test', { message: 'The first' });
  const { usage } = await agents.run('test', { message: 'Another' });
  expect(usage[MODEL].cache_read_input_tokens).toBeGreaterThan(3000);
  expect(claude.requests[0].body.max_tokens).toBe(64_000);
});

describe('a summary in parts', () => {
  const messages = [
    { role: 'user', content: `alpha ${'a'.repeat(7500)} omega` },
    { role: 'assistant', content: 'Noted' },
  ];

  test('keeps its finished parts through a 429, and counts each', async () => {
    const answers = [
      reply.text('First part', costing(100)),
      fault.status(429, { headers: { 'retry-after-ms': '1' } }),
      reply.text('Both parts', costing(100)),
    ];
    const { run, claude } = await setUp({
      contextWindow: 2000,
      params: { betas: ['some-beta'], billing_policy: { bill_to: 'user_profile' } },
      script: (request) => (isSummary(request) ? (answers.shift() ?? 'Too many') : reply.text('Done', costing(1))),
    });
    expect((await run('Go', { messages })).usage[MODEL].input_tokens).toBe(201);
    const asked = claude.requests.map(({ body }) => JSON.stringify(body.messages));
    expect(asked.filter((text) => text.includes('alpha'))).toHaveLength(1);
    expect(asked[2]).toMatch(/First part.*omega/);
    expect(asked[3]).toContain('Both parts');
    expect(claude.requests[0]).toMatchObject({
      headers: { 'anthropic-beta': expect.stringContaining('some-beta') },
      body: { billing_policy: { bill_to: 'user_profile' } },
    });
  });

  test('is no longer blocked once a part has come', async () => {
    const last = latch();
    const answers = [() => fault.status(401), () => 'First part', () => last.opened.then(() => 'Both parts')];
    const { agents, claude, id } = await setUp({
      contextWindow: 2000,
      script: (request) => (isSummary(request) ? answers.shift()() : 'Done'),
    });
    const chat = agents.conversation('test', { id, messages });
    const turn = await chat.send('Go');
    await untilStatus(chat, 'blocked');
    await chat.resume();
    await eventually(() => claude.requests.length === 3);
    expect((await chat.state()).status).toBe('running');
    last.open();
    expect((await turn.result()).text).toBe('Done');
  });

  test('stops at the budget, and the next turn goes on from there', async () => {
    const { agents, claude, id } = await setUp({
      contextWindow: 2000,
      limits: { maxTokens: 100 },
      script: (request) => reply.text(isSummary(request) ? 'A summary' : 'Done', costing(100)),
    });
    const chat = agents.conversation('test', { id, messages });
    await expect(answer(chat, 'Go')).rejects.toMatchObject({ code: 'token_limit' });
    expect(claude.requests).toHaveLength(1);
    await expect(answer(chat, 'Again')).rejects.toMatchObject({ code: 'token_limit' });
    expect(claude.requests.map(({ body }) => isSummary(body))).toEqual([true, true]);
    expect((await answer(chat, 'Once more')).text).toBe('Done');
    expect(claude.requests).toHaveLength(3);
  });

  test('that stops at max_tokens replaces nothing, and is counted', async () => {
    const cut = reply.text('The user said', { stopReason: 'max_tokens', ...costing(100) });
    const { run, claude } = await setUp({
      contextWindow: 2000,
      script: (request) => (isSummary(request) ? cut : reply.text('Done', costing(1))),
    });
    expect((await run('Go', { messages })).usage[MODEL].input_tokens).toBe(101);
    expect(messagesIn(claude.requests.at(-1))[0]).toEqual(messages[0]);
  });
});

describe('after its parent is reset to before it began', () => {
  async function orphan(work) {
    const helper = defineAgent({ name: 'helper', system: 'helper', tools: [work] });
    const staged = await setUp({ tools: [subAgent(helper, { description: 'Helps.' })] });
    const { chat, client, claude, id } = staged;
    let parentReplies = 0;
    claude.play(({ system }) => {
      if (system) return reply.call('work', {});
      return parentReplies++ === 0 ? reply.call('helper', { task: 'Work' }) : 'Done without it';
    });
    await chat.send('Go');
    const reset = async () => {
      const { events } = await client.workflow.getHandle(id).fetchHistory();
      const child = events.find((event) => event.startChildWorkflowExecutionInitiatedEventAttributes);
      await client.workflowService.resetWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: id },
        workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
        requestId: id,
      });
      return staged.agents.get(child.startChildWorkflowExecutionInitiatedEventAttributes.workflowId).turn('(run)');
    };
    return { chat, reset };
  }

  test('a sub-agent calls no more tools, and ends', async () => {
    const finish = latch();
    const run = jest.fn(() => finish.opened);
    const { reset } = await orphan(tool('work', run));
    await eventually(() => run.mock.calls.length === 1);
    const child = await reset();
    finish.open('ok');
    await expect(child.result({ timeout: '20s' })).rejects.toMatchObject({ code: 'stopped' });
    expect(run).toHaveBeenCalledTimes(1);
  });

  test('a sub-agent that waits for approval ends too', async () => {
    const { chat, reset } = await orphan(tool('work', () => 'ok', { approval: true }));
    await untilStatus(chat, 'needs_approval');
    await expect((await reset()).result({ timeout: '20s' })).rejects.toMatchObject({ code: 'stopped' });
  });
});
