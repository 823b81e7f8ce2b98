import { defineAgent, handOff } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { answer, collect, eventually, latch, newId, resultsIn, setUp, stage, tool } from '../support';

const description = 'Passes the conversation on.';
const systemsAsked = (claude) => claude.requests.map(({ body }) => body.system[0].text);
const toBilling = (options?) => reply.call('hand_off_to_billing', {}, options);

describe('upgrade', () => {
  test('gives a conversation the context field that a deploy has added, and old handles go on', async () => {
    const tools = [tool('whoami', (_, { context }) => context)];
    const { agents, claude, worker, startWorker, id } = await setUp({
      context: z.object({ user: z.string() }),
      tools,
      script: ['Hi'],
    });
    const old = agents.conversation('test', { id, context: { user: 'ann' } });
    await answer(old, 'Hi');
    await worker.stop();
    await startWorker(
      defineAgent({ name: 'test', context: z.object({ user: z.string(), region: z.string() }), tools }),
    );
    await expect(old.upgrade()).rejects.toMatchObject({ code: 'invalid_context' });

    const context = { user: 'ann', region: 'eu' };
    expect(await old.upgrade({ context })).toEqual({ changed: true });
    const fresh = agents.conversation('test', { id, context });
    for (const chat of [old, fresh]) {
      claude.play([reply.call('whoami', {}), 'Done']);
      await answer(chat, 'Who?');
      expect(JSON.parse(resultsIn(claude.requests.at(-1))[0].content)).toEqual(context);
    }

    // A context that has been replaced, and not added to, no longer opens the conversation.
    await old.upgrade({ context: { ...context, user: 'bob' } });
    for (const chat of [old, fresh])
      await expect(answer(chat, 'Hi')).rejects.toMatchObject({ code: 'context_mismatch' });
  });

  test('changes the agent at a running turn’s next step or at its end, and a bad one changes nothing', async () => {
    let [started, held] = [latch(), latch()];
    const hold = () => (started.open(), held.opened);
    const { agents, claude, startWorker } = await stage();
    await startWorker([
      defineAgent({ name: 'front', system: 'Front', tools: [tool('t', hold)] }),
      defineAgent({ name: 'billing', system: 'Billing' }),
    ]);
    const chat = agents.conversation('front', { id: newId() });
    claude.play([reply.call('t', {}, { thinking: 'Hm' }), 'Done']);
    let turn = await chat.send('Go');
    await started.opened;
    await expect(chat.upgrade({ agent: 'nobody' })).rejects.toMatchObject({ code: 'unknown_agent' });
    await expect(chat.upgrade({ agent: 7 } as any)).rejects.toMatchObject({ code: 'invalid_input' });
    await expect(chat.upgrade('billing' as any)).rejects.toThrow('upgrade: the options must be an object');
    await expect(chat.upgrade({ agnet: 'billing' } as any)).rejects.toThrow('upgrade: the option "agnet" is unknown');
    await chat.upgrade({ agent: 'billing' });
    held.open('ok');
    await turn.result();
    expect((await chat.state()).agent).toBe('billing');

    [started, held] = [latch(), latch()];
    claude.play(hold);
    turn = await chat.send('Again');
    await started.opened;
    await chat.upgrade({ agent: 'front' });
    held.open('Done');
    await turn.result();
    expect((await chat.state()).agent).toBe('front');
    expect([systemsAsked(claude), claude.rejections]).toEqual([['Front', 'Billing', 'Billing'], []]);
  });
});

describe('handOff', () => {
  test('passes the conversation on under its id, and handles for either agent work across a rollover', async () => {
    const context = z.object({ user: z.string() });
    const search = jest.fn();
    const billing = defineAgent({
      name: 'billing',
      model: 'claude-opus-5-6',
      context,
      prepare: ({ context }) => ({ system: `Billing ${context.user}` }),
      prices: { 'claude-opus-5-6': { input: 0, output: 2 } },
    });
    const usage = { output_tokens: 500 };
    const { agents, claude, id } = await setUp({
      system: 'Front',
      context,
      tools: [tool('search', search), handOff(billing, { description })],
      prices: { 'claude-sonnet-5-6': { input: 0, output: 4 } },
      worker: { rollover: { events: 20 } },
      script: [
        toBilling({ thinking: 'Not mine.', usage }),
        reply.text('Billing here', { usage }),
        reply.call('search', {}),
        'Two',
        'Three',
      ],
    });
    const handle = (agent, user = 'ann') => agents.conversation(agent, { id, context: { user } });
    const turn = await handle('test').send('My bill');
    expect(await collect(turn.events())).toContainEqual({ type: 'hand_off', step: 1, from: 'test', to: 'billing' });
    expect(await turn.result()).toMatchObject({ text: 'Billing here', steps: 2, cost: 0.003 });
    expect(claude.requests[1].body.messages[0]).toEqual({ role: 'user', content: 'My bill' });
    expect(await agents.get(id).state()).toMatchObject({ agent: 'billing', model: 'claude-opus-5-6' });
    await eventually(async () => (await agents.list({ agent: 'billing' })).some((row) => row.id === id));

    expect((await answer(handle('test'), 'More')).text).toBe('Two');
    expect((await answer(handle('billing'), 'More')).text).toBe('Three');
    for (const stranger of [handle('other'), handle('test', 'bob')])
      await expect(answer(stranger, 'Hi')).rejects.toMatchObject({ code: 'context_mismatch' });
    expect(search).not.toHaveBeenCalled();
    expect([systemsAsked(claude), claude.rejections]).toEqual([['Front', ...Array(4).fill('Billing ann')], []]);
  });

  test('bounds a ping-pong in each turn', async () => {
    const { agents, claude, startWorker } = await stage({
      script: ({ messages, tools }) => (messages.at(-1).content[0].is_error ? 'Mine' : reply.call(tools[0].name, {})),
    });
    const player = (name, other) => defineAgent({ name, system: name, tools: [handOff(other, { description })] });
    await startWorker([player('a', 'b'), player('b', 'a')]);
    const chat = agents.conversation('a', { id: newId() });
    await answer(chat, 'Go');
    await answer(chat, 'Again');
    expect(systemsAsked(claude).join('')).toBe('abababb' + 'bababaa');
  });

  test('keeps the first agent’s budget, and a run that is repeated joins the first', async () => {
    const { run, claude } = await setUp({
      limits: { maxTokens: 5000 },
      tools: [handOff(defineAgent({ name: 'billing', tools: [tool('t', () => 'ok')] }), { description })],
      script: [toBilling(), reply.call('t', {}, { usage: { output_tokens: 5000 } })],
    });
    for (let times = 0; times < 2; times++)
      await expect(run()).rejects.toMatchObject({ code: 'token_limit', steps: 2 });
    expect(claude.requests).toHaveLength(2);
  });

  test('leaves the conversation where it is if the other agent cannot take it', async () => {
    const billing = defineAgent({ name: 'billing', context: z.object({ account: z.string() }) });
    const { chat, claude } = await setUp({
      tools: [handOff(billing, { description })],
      script: [toBilling(), 'Still me'],
    });
    await answer(chat, 'Go');
    expect(resultsIn(claude.requests[1])).toMatchObject([
      { is_error: true, content: expect.stringContaining('stays with you') },
    ]);
    expect((await chat.state()).agent).toBe('test');
  });

  test('takes the first of two in one reply, after the reply’s other calls, and the new agent’s hooks apply', async () => {
    const ended = latch();
    const billing = defineAgent({ name: 'billing', onReply: () => ({ text: 'Checked' }), onTurnEnd: ended.open });
    const calls = ['hand_off_to_billing', 'hand_off_to_sales', 't'].map((name) => ({ name, input: {} }));
    const { run, claude } = await setUp({
      parallelCalls: false,
      tools: [
        handOff(billing, { description }),
        handOff(defineAgent({ name: 'sales' }), { description }),
        tool('t', () => 'ok'),
      ],
      script: [reply.calls(calls), 'Unchecked'],
    });
    const { text, usage } = await run();
    expect(text).toBe('Checked');
    expect(resultsIn(claude.requests[1]).map((result) => result.is_error)).toEqual([undefined, true, undefined]);
    expect((await ended.opened).turn.usage).toEqual(usage);
  });

  test('is refused by a worker that lacks the other agent, or whose output would differ', async () => {
    const { startWorker } = await stage();
    const tools = [handOff('billing', { description })];
    await expect(startWorker(defineAgent({ name: 'a', tools }))).rejects.toThrow('which this worker does not serve');
    const typed = defineAgent({ name: 'a', tools, output: z.object({}) });
    await expect(startWorker([typed, defineAgent({ name: 'billing' })])).rejects.toThrow('needs the same schema');
  });
});
