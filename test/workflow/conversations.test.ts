import { defineAgent } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import { z } from 'zod';
import { answer, collect, eventually, latch, newId, resultsIn, setUp, stage, tool, untilStatus } from '../support';

const echo = ({ messages }) => `Re: ${messages.at(-1).content}`;

/** A tool that stays running until the test lets it go. */
function heldTool(name = 'hold') {
  const [entered, released] = [latch(), latch()];
  const held = tool(name, (_, call) => (entered.open(call), released.opened));
  return { tool: held, entered: entered.opened, release: released.open };
}

describe('messages', () => {
  test('may have null for each absent field, as other languages write it', async () => {
    const { client, taskQueue, id, chat } = await setUp({
      tools: [tool('pay', () => 'paid', { approval: true })],
      script: [reply.call('pay', {}), 'Done'],
    });
    const handle = await client.workflow.signalWithStart('claudeAgent', {
      workflowId: id,
      taskQueue,
      args: [{ agent: 'test', conversation: true, message: null, messages: null, context: null }],
      signal: 'send',
      signalArgs: [{ message: 'Go', messageId: null, steer: null }],
    });
    const { approvals, turnId } = await untilStatus(chat, 'needs_approval');
    await handle.executeUpdate('approve', { args: [{ id: approvals[0].id, by: null, reason: null }] });
    expect((await chat.turn(turnId).result()).text).toBe('Done');
  });

  test('keep their order among other signals that came before any worker', async () => {
    const { agents, startWorker } = await stage({ script: () => 'Done' });
    const chat = agents.conversation('test', { id: newId() });
    const large = await chat.send('large '.repeat(50_000));
    await expect(chat.close({ timeout: 300 })).rejects.toMatchObject({ code: 'timeout' });
    const late = await chat.send('After the close');
    await startWorker(defineAgent({ name: 'test' }));
    expect((await large.result()).text).toBe('Done');
    await expect(late.result()).rejects.toMatchObject({ code: 'closed' });
  });

  test('are stored while no worker runs, answered in order, and not doubled by a repeated id', async () => {
    const { agents, claude, startWorker } = await stage({ script: echo });
    const chat = agents.conversation('test', { id: newId() });
    const turns = [
      await chat.send('A', { messageId: 'a' }),
      await chat.send('B', { messageId: '__proto__' }),
      await chat.send('A again', { messageId: 'a' }),
    ];
    await startWorker(defineAgent({ name: 'test' }));
    expect((await Promise.all(turns.map((turn) => turn.result()))).map(({ text }) => text)).toEqual([
      'Re: A',
      'Re: B',
      'Re: A',
    ]);
    expect((await answer(agents.get(chat.id), 'A once more', { messageId: 'a' })).text).toBe('Re: A');
    expect(claude.requests.map(({ body }) => body.messages.length)).toEqual([1, 3]);
  });

  test('a steering one joins the running turn at its next step, ahead of the queue', async () => {
    const hold = heldTool();
    const { chat, claude } = await setUp({ tools: [hold.tool], script: [reply.call('hold', {}), 'Steered', 'Queued'] });
    const first = await chat.send('Go');
    await hold.entered;
    const queued = await chat.send('Later');
    const steering = await chat.send('Use metric', { steer: true });
    hold.release('ok');
    expect(await steering.result()).toEqual(await first.result());
    expect((await queued.result()).text).toBe('Queued');
    expect(claude.requests[1].body.messages.slice(2)).toMatchObject([
      { content: [{ type: 'tool_result' }] },
      { content: 'Use metric' },
    ]);
    expect(await collect(steering.events())).toContainEqual({ type: 'text', step: 2, text: 'Steered' });
  });

  test('a steering one that the API refuses fails alone', async () => {
    const hold = heldTool();
    const { chat } = await setUp({ tools: [hold.tool], script: [reply.call('hold', {}), 'Done'] });
    const first = await chat.send('Go');
    await hold.entered;
    const steering = await chat.send(
      [{ type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAAAAAAAAAA' } }],
      { steer: true },
    );
    hold.release('ok');
    expect((await first.result()).text).toBe('Done');
    await expect(steering.result()).rejects.toMatchObject({ code: 'rejected' });
  });

  test('bad ones are refused at once, and junk signals harm nothing', async () => {
    const { chat, agents, client } = await setUp({ script: echo });
    await expect(chat.send(' ')).rejects.toMatchObject({ code: 'invalid_input' });
    await expect(chat.send('Hi', { messageId: '' })).rejects.toMatchObject({ code: 'invalid_input' });
    await expect(agents.get(newId()).send('Hi')).rejects.toMatchObject({ code: 'not_found' });
    await answer(chat, 'A');
    const handle = client.workflow.getHandle(chat.id);
    for (const name of ['send', 'page', 'escalate', 'verdict', 'probe']) {
      for (const junk of [null, 'text', 7, {}, { parcel: 'x', request: 1, key: 'k', offset: 0 }])
        await handle.signal(name, junk);
    }
    await handle.signal('send', { messageId: 'raw', message: 42 });
    await expect(chat.turn('raw').result()).rejects.toMatchObject({ code: 'invalid_input' });
    await expect(chat.turn('never sent').result()).rejects.toMatchObject({ code: 'not_found' });
    expect((await answer(chat, 'B')).text).toBe('Re: B');
  });

  test('a wait ends on its timeout or signal, and the turn goes on', async () => {
    const hold = heldTool();
    const { chat } = await setUp({ tools: [hold.tool], script: [reply.call('hold', {}), 'Done'] });
    const turn = await chat.send('Go');
    await expect(turn.result({ timeout: 100 })).rejects.toMatchObject({ code: 'timeout' });
    await expect(collect(turn.events({ timeout: '100ms' }))).rejects.toMatchObject({ code: 'timeout' });
    await expect(turn.result({ signal: AbortSignal.timeout(50) })).rejects.toMatchObject({ name: 'TimeoutError' });
    hold.release('ok');
    expect((await turn.result({ timeout: '90 days' })).text).toBe('Done');
  });
});

describe('closing', () => {
  test('answers what is stored, and refuses what comes after', async () => {
    const hold = heldTool();
    const { chat, client } = await setUp({ tools: [hold.tool], script: [reply.call('hold', {}), 'One', 'Two'] });
    const turns = [await chat.send('A'), await chat.send('B')];
    await chat.close();
    await expect(chat.send('C')).rejects.toMatchObject({ code: 'closed' });
    hold.release('ok');
    expect(await client.workflow.getHandle(chat.id).result()).toHaveProperty('usage');
    expect((await turns[1].result()).text).toBe('Two');
    await expect(chat.send('D')).rejects.toMatchObject({ code: 'closed' });
    expect(await chat.state()).toMatchObject({ status: 'closed' });
    expect(await chat.transcript()).toHaveLength(6);
  });

  test('Temporal’s cancel stops the turn, fails the queue and leaves a whole transcript', async () => {
    const hold = heldTool();
    const { chat, client } = await setUp({ tools: [hold.tool], script: [reply.call('hold', {})] });
    const [running, queued] = [await chat.send('A'), await chat.send('B')];
    const { signal } = await hold.entered;
    await client.workflow.getHandle(chat.id).cancel();
    await expect(running.result()).rejects.toMatchObject({ code: 'stopped' });
    await expect(queued.result()).rejects.toMatchObject({ code: 'closed' });
    await eventually(() => signal.aborted);
    expect((await client.workflow.getHandle(chat.id).describe()).status.name).toBe('CANCELLED');
    expect((await chat.transcript()).at(-1).content).toMatchObject([{ type: 'tool_result', is_error: true }]);
  });

  test('a terminated conversation ends every wait', async () => {
    const { chat, client, claude } = await setUp({ script: [fault.silence()] });
    const turn = await chat.send('A');
    await eventually(() => claude.requests.length === 1);
    const events = collect(turn.events());
    await client.workflow.getHandle(chat.id).terminate('Enough');
    await expect(turn.result()).rejects.toMatchObject({ code: 'closed', message: expect.stringContaining('Enough') });
    await events;
    expect((await chat.state()).status).toBe('closed');
    await eventually(() => claude.requests[0].aborted);
  });
});

describe('context', () => {
  const context = z.object({ customer: z.string(), tier: z.string().default('basic') });

  test('reaches tools, validated, and never Claude', async () => {
    const seen = jest.fn(() => 'ok');
    const { agents, claude } = await setUp({
      context,
      tools: [tool('t', seen)],
      script: [reply.call('t', {}), 'Done'],
    });
    await agents.run('test', { id: newId(), message: 'Go', context: { customer: 'c-secret' } });
    expect(seen).toHaveBeenCalledWith(
      {},
      expect.objectContaining({ context: { customer: 'c-secret', tier: 'basic' } }),
    );
    expect(JSON.stringify(claude.requests)).not.toContain('c-secret');
  });

  test('an invalid or oversized one fails before Claude is asked', async () => {
    const { agents, claude } = await setUp({ context });
    const chat = agents.conversation('test', { id: newId(), context: { customer: 7 } });
    await expect(answer(chat, 'Go')).rejects.toMatchObject({
      code: 'invalid_context',
      message: expect.stringContaining('customer'),
    });
    await expect(
      agents.run('test', { message: 'Go', context: { customer: 'x'.repeat(40_000) } }),
    ).rejects.toMatchObject({ code: 'too_large' });
    expect(claude.requests).toEqual([]);
  });

  test('a message with another is refused, and cannot read or take the owner’s ids', async () => {
    const { agents, claude, client, id } = await setUp({ context, script: echo });
    const owner = agents.conversation('test', { id, context: { customer: 'a', tier: 'gold' } });
    const stranger = agents.conversation('test', { id, context: { customer: 'b' } });
    await answer(owner, 'Mine', { messageId: '1' });
    for (const messageId of ['1', '2'])
      await expect(answer(stranger, 'Theirs', { messageId })).rejects.toMatchObject({ code: 'context_mismatch' });
    await expect(collect(stranger.turn('1').events())).rejects.toMatchObject({ code: 'context_mismatch' });
    // As if the conversation had begun between the client's check and its message.
    const claim = { agent: 'test', context: { customer: 'b' } };
    await client.workflow.getHandle(id).signal('send', { messageId: '2', message: 'Theirs', claim });
    const reordered = agents.conversation('test', { id, context: { tier: 'gold', customer: 'a' } });
    expect((await answer(reordered, 'Still mine', { messageId: '2' })).text).toBe('Re: Still mine');
    expect(JSON.stringify(claude.requests)).not.toContain('Theirs');
  });
});

describe('stop', () => {
  test('reaches a run whose large message no worker has read, and tells Claude of an unanswered one', async () => {
    const { agents, claude, startWorker } = await stage({ script: ['At nine'] });
    const run = await agents.start('test', { message: 'large '.repeat(50_000) });
    const chat = agents.conversation('test', { id: newId() });
    await chat.send('Refund order 7');
    await Promise.all([agents.get(run.conversationId).stop(), chat.stop()]);
    await startWorker(defineAgent({ name: 'test' }));
    await expect(run.result()).rejects.toMatchObject({ code: 'stopped' });
    await answer(chat, 'When do you open?');
    expect(claude.requests.map(({ body }) => body.messages.map(({ content }) => content))).toEqual([
      ['Refund order 7', expect.stringContaining('stopped that request'), 'When do you open?'],
    ]);
  });

  test('keeps finished results, answers the rest as stopped, and lets the next message in', async () => {
    const hold = heldTool();
    const tools = [tool('quick', () => 'finished'), hold.tool, tool('gated', () => 'never', { approval: true })];
    const { chat, claude } = await setUp({
      tools,
      script: [
        reply.calls(
          tools.map(({ name }) => ({ name, input: {} })),
          { text: 'On it' },
        ),
        'Fresh start',
      ],
    });
    const turn = await chat.send('Go');
    const { signal } = await hold.entered;
    const [approval] = (await untilStatus(chat, 'needs_approval')).approvals;
    for await (const event of turn.events()) if (event.type === 'result') break;
    await chat.stop();
    await expect(turn.result()).rejects.toMatchObject({ code: 'stopped', text: 'On it', steps: 1 });
    await eventually(() => signal.aborted);
    await expect(chat.approve(approval.id)).rejects.toMatchObject({ code: 'unknown_approval' });

    expect((await answer(chat, 'Next')).text).toBe('Fresh start');
    expect(claude.requests[1].body.messages[2].content.map(({ content }) => content)).toEqual([
      'finished',
      expect.stringContaining('may or may not have taken effect'),
      expect.stringContaining('before this call ran'),
    ]);
  });

  test('aborts a request that is streaming, and does nothing when idle', async () => {
    const { chat, claude } = await setUp({ script: [fault.silence('Half'), 'Next'] });
    const turn = await chat.send('Go');
    await eventually(() => claude.requests.length === 1);
    await chat.stop();
    await expect(turn.result()).rejects.toMatchObject({ code: 'stopped' });
    await eventually(() => claude.requests[0].aborted);
    await chat.stop();
    expect((await answer(chat, 'Again')).text).toBe('Next');
  });

  test('reaches a turn that has not begun, and one that is blocked', async () => {
    const { agents, claude, startWorker } = await stage({ script: () => fault.status(401) });
    const chat = agents.conversation('test', { id: newId() });
    const early = await chat.send('A');
    await chat.stop();
    await startWorker(defineAgent({ name: 'test' }));
    await expect(early.result()).rejects.toMatchObject({ code: 'stopped' });
    expect(claude.requests).toEqual([]);
    const blocked = await chat.send('B');
    await untilStatus(chat, 'blocked');
    await chat.stop();
    await expect(blocked.result()).rejects.toMatchObject({ code: 'stopped' });
  });
});

describe('budgets', () => {
  const usage = {
    input_tokens: 1000,
    output_tokens: 100,
    cache_creation_input_tokens: 0,
    cache_read_input_tokens: 10_000,
  };
  const prices = { 'claude-sonnet-5-6': { input: 2, output: 10, cacheRead: 0.2 } };

  test.each([
    [{ maxSteps: 3 }, 'step_limit', 3],
    [{ maxTokens: 20_000 }, 'token_limit', 2],
    [{ maxCost: 0.018 }, 'cost_limit', 4],
  ])('%j ends the turn with %s and the usage', async (limits, code, steps) => {
    const { chat, claude } = await setUp({
      limits,
      prices,
      tools: [tool('t', () => 'ok')],
      script: () => reply.call('t', {}, { usage }),
    });
    const error = await answer(chat, 'Go').catch((thrown) => thrown);
    expect(error).toMatchObject({ code, steps, usage: { 'claude-sonnet-5-6': { output_tokens: steps * 100 } } });
    expect(error.cost).toBeCloseTo(steps * 0.005);
    claude.play(['A new turn has a new budget']);
    expect((await answer(chat, 'Again')).steps).toBe(1);
    expect(resultsIn({ body: { messages: claude.requests.at(-1).body.messages.slice(0, -1) } })[0].content).toBe('ok');
  });
});

test.each([false, true])('list finds conversations by status (search attributes: %s)', async (searchAttributes) => {
  const script = ({ messages }) =>
    ({
      idle: 'Hi',
      closed: 'Hi',
      running: fault.silence(),
      blocked: fault.status(401),
      needs_approval: reply.call('gated', {}),
    })[messages[0].content];
  const { agents, client, startWorker } = await stage({ script, searchAttributes });
  await startWorker(defineAgent({ name: 'test', tools: [tool('gated', () => 'ok', { approval: true })] }));
  const statuses = ['idle', 'running', 'needs_approval', 'blocked', 'closed'] as const;
  const prefix = newId();
  for (const status of statuses) await agents.conversation('test', { id: `${prefix}-${status}` }).send(status);
  await agents.get(`${prefix}-closed`).close();

  const listed = () =>
    Promise.all(statuses.map(async (status) => (await agents.list({ status })).map(({ id }) => id).join()));
  await eventually(async () => (await listed()).every((ids, index) => ids === `${prefix}-${statuses[index]}`));
  expect(await agents.list({ limit: 2 })).toHaveLength(2);
  expect(await agents.list({ agent: 'other' })).toEqual([]);
  const described = await client.workflow.getHandle(`${prefix}-blocked`).describe();
  expect(described.searchAttributes.ClaudeAgentStatus).toEqual(searchAttributes ? ['blocked'] : undefined);
  await expect(agents.list({ status: "x' OR 1=1" as never })).rejects.toMatchObject({ code: 'invalid_input' });
});
