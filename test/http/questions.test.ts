import { defineAgent, subAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { eventually, latch, resultsIn, tool, untilStatus } from '../support';
import { calls, cardsOf, describeEachClient, partsOf, statesOf, statusOf, textsOf } from './support';

const pay = (run = () => 'Paid') => tool('pay', run, { approval: true });
const refund = tool('refund', () => ({ refunded: true }), { approval: true });
const locate = tool('locate', undefined, { external: { result: z.object({ city: z.string() }) } });
const handler = { approvableTools: ['pay'], browserTools: ['locate'] };
const toolOutputs = { locate: { output: { city: 'Oslo' } } };
const asked = (view, at?) => cardsOf(view, at).filter(({ state }) => state === 'approval-requested');
const approvalsOf = (view) => partsOf(view, 'data-approval').map(({ data }) => data.status);

describeEachClient((start) => {
  test('approvals end the stream once the other calls have, and their answer adds only what is new', async () => {
    const finish = latch();
    const paid = jest.fn(() => 'Paid');
    const { page, chat, claude } = await start({
      handler: { ...handler, reasoning: true },
      tools: [pay(paid), tool('read', () => finish.opened)],
      script: [reply.calls(calls('pay', 'read', 'pay'), { thinking: 'Hm.', text: 'Paying.' }), 'Done.'],
    });
    const sending = page.say('Go');
    expect((await page.until((view) => approvalsOf(view).length === 2)).status).toBe('streaming');
    finish.open('ok');
    const [first, second] = asked(await sending);
    await page.decide(first, true);
    await page.decide(second, false, 'Too much');

    const view = await page.untilReply('done');
    expect(textsOf(view)).toEqual(['Go', 'Paying.|Done.']);
    expect(partsOf(view, 'reasoning')).toHaveLength(1);
    expect(statesOf(view)).toEqual(['read output-available', 'pay output-available', 'pay output-denied']);
    // The two calls are checked side by side, so either may ask first.
    const verdicts = partsOf(view, 'data-approval').map(({ data }) => [data.toolCallId, data.status]);
    expect(new Set(verdicts)).toEqual(
      new Set([
        [first.toolCallId, 'approved'],
        [second.toolCallId, 'denied'],
      ]),
    );
    expect([view.posts, paid.mock.calls.length]).toEqual([2, 1]);
    const resultOf = (card) => resultsIn(claude.requests[1]).find((block) => block.tool_use_id === card.toolCallId);
    expect([first, second].map((card) => resultOf(card).content)).toEqual([
      'Paid',
      expect.stringContaining('Too much'),
    ]);
    const { decisions } = await chat.state();
    expect(decisions).toMatchObject([{ by: 'ann' }, { by: 'ann' }]);
    expect(JSON.stringify(view)).not.toContain(decisions[0].id);
  });

  test('calls that run in order ask one at a time, across a reload, and the page never posts in a loop', async () => {
    const { page, open } = await start({
      handler,
      toolOutputs,
      parallelCalls: false,
      tools: [pay(), locate, tool('read', () => 'ok')],
      script: [reply.calls(calls('locate', 'pay', 'read', 'pay'), { text: 'Paying.' }), 'Done.'],
    });
    const first = await page.say('Go');
    expect(statesOf(first)).toEqual(['locate output-available', 'pay approval-requested']);
    expect(first).toMatchObject({ status: 'ready', posts: 2, toolCalls: ['locate'] });

    const reloaded = await open();
    await reloaded.decide(asked(await reloaded.call('resumeStream'))[0], true);
    const second = await reloaded.until((view) => view.status === 'ready' && cardsOf(view).length === 4);
    await reloaded.decide(asked(second)[0], true);
    const view = await reloaded.untilReply('done');
    expect(cardsOf(view).map(({ output }) => output)).toEqual([{ city: 'Oslo' }, 'Paid', null, 'Paid']);
    expect(textsOf(view)).toEqual(['Go', 'Paying.|Done.']);
    expect(view).toMatchObject({ posts: 2, toolCalls: [] });
  });

  test('a browser tool’s result must fit its schema, and the page can report a failure', async () => {
    const { page, claude } = await start({
      handler,
      toolOutputs: { locate: { output: { city: 5 } } },
      tools: [locate],
      script: [reply.calls(calls('locate')), 'Where are you?'],
    });
    const refused = await page.say('Go');
    expect(refused).toMatchObject({ status: 'error', error: 'That could not be accepted.', posts: 2 });
    const { toolCallId } = cardsOf(refused)[0];
    await page.call('addToolOutput', { toolCallId, state: 'output-error', errorText: 'No permission' });
    expect(await page.untilReply('done')).toMatchObject({ posts: 3, toolCalls: ['locate'] });
    expect(resultsIn(claude.requests[1])).toMatchObject([
      { is_error: true, content: expect.stringContaining('No permission') },
    ]);
  });

  test('a sub-agent’s questions get cards of their own, which end once they are answered', async () => {
    const child = defineAgent({ name: 'child', model: 'claude-haiku-5-5', tools: [pay(), locate] });
    const ofChild = [reply.calls(calls('pay')), reply.calls(calls('locate')), 'Settled'];
    const ofParent = [reply.call('child', { task: 'Pay' }, { text: 'Asking.' }), 'Done.'];
    const { page, open } = await start({
      handler,
      toolOutputs,
      tools: [subAgent(child, { description: 'Pays.' })],
      script: ({ model }) => (model === child.model ? ofChild : ofParent).shift(),
    });
    const waiting = await page.say('Go');
    expect(statesOf(waiting)).toEqual(['child input-available', 'pay approval-requested']);
    const reloaded = await open();
    expect(waiting.messages).toMatchObject((await reloaded.call('view')).messages);

    await reloaded.decide(asked(waiting)[0], true);
    const view = await reloaded.untilReply('done');
    expect(statesOf(view)).toEqual(['child', 'pay', 'locate'].map((name) => `${name} output-available`));
    expect(textsOf(view)).toEqual(['Go', 'Asking.|Done.']);
    expect(view.posts).toBe(2);
  });

  test('a call that waits for staff holds up no question, and the page sees the decision but not its reason', async () => {
    const { page, chat } = await start({
      handler: { ...handler, visibleTools: ['refund'] },
      tools: [pay(), refund],
      script: [reply.calls(calls('refund', 'pay', 'refund')), 'Done.'],
    });
    void page.say('Go');
    const waiting = await page.untilReply('waiting');
    expect(asked(waiting).map(({ type }) => type)).toEqual(['tool-pay']);
    await page.decide(asked(waiting)[0], true);
    await page.until((view) => statesOf(view).includes('pay output-available'));

    const [first, second] = (await chat.state()).approvals;
    await chat.approve(first.id, { by: 'staff-7', input: { amount: 1 } });
    await chat.deny(second.id, { by: 'staff-7', reason: 'Looks like fraud' });
    const view = await page.untilReply('done');
    const refunds = cardsOf(view).filter(({ type }) => type === 'tool-refund');
    expect(refunds.map(({ state }) => state).sort()).toEqual(['output-available', 'output-denied']);
    expect(refunds.find(({ output }) => output).output).toEqual({ refunded: true });
    expect(JSON.stringify(view)).not.toMatch(/staff-7|fraud/);
  });

  test('messages behind an approval are marked as queued, and a reload follows each to its end', async () => {
    const { page, open, chat, stop } = await start({
      tools: [refund],
      script: [reply.calls(calls('refund')), 'Refunded.', 'Two.'],
    });
    void page.say('Refund');
    await page.until((view) => statusOf(view) === 'waiting');
    for (const [index, text] of ['Second', 'Third'].entries()) {
      void page.say(text);
      await page.until((view) => view.messages.length === 4 + 2 * index && statusOf(view) === 'queued');
    }
    await stop({ messageId: (await page.call('view')).messages[5].id });
    await page.until((view) => statusOf(view) === 'stopped');

    const reloaded = await open();
    const statuses = ({ messages }) => messages.flatMap(({ metadata }) => metadata?.status ?? []);
    expect(statuses(await reloaded.call('view'))).toEqual(['waiting', 'stopped', 'queued']);
    const resuming = reloaded.call('resumeStream');
    await reloaded.until(({ status }) => status === 'streaming');
    await chat.approve((await chat.state()).approvals[0].id);
    const view = await resuming;
    expect(textsOf(view)).toEqual(['Refund', 'Refunded.', 'Third', '', 'Second', 'Two.']);
    expect(statuses(view)).toEqual(['done', 'stopped', 'done']);
  });

  test('a message in place of an answer declines the user’s questions, and the chat goes on', async () => {
    const paid = jest.fn();
    const { page, open, chat, claude } = await start({
      handler,
      tools: [pay(paid), locate],
      script: [reply.calls(calls('pay', 'locate')), reply.calls(calls('pay')), 'Not paid.', 'Hello.'],
    });
    expect(asked(await page.say('Pay'))).toHaveLength(1);
    const view = await page.say('Hello?');
    expect([view.status, textsOf(view).at(-1), view.posts]).toEqual(['ready', 'Hello.', 2]);
    const declined = { is_error: true, content: expect.stringContaining('sent a new message instead') };
    expect(resultsIn(claude.requests[1])).toMatchObject([declined, declined]);
    expect((await chat.state()).decisions).toMatchObject([1, 2].map(() => ({ verdict: 'denied', by: 'ann' })));
    expect(paid).not.toHaveBeenCalled();
    const reloaded = await (await open()).call('view');
    expect([textsOf(reloaded), asked(reloaded, 1)]).toEqual([['Pay', 'Not paid.', 'Hello?', 'Hello.'], []]);
  });

  test('an approval in the background is asked at the end of its reply, and outlasts later messages', async () => {
    const paid = jest.fn(() => 'Paid');
    const background = { approval: { background: true } };
    const { page, chat, history } = await start({
      handler,
      tools: [tool('pay', paid, background), tool('refund', () => 'Refunded', background)],
      script: [reply.calls(calls('refund', 'pay', 'refund')), 'Asked.', 'Hello.', 'Paid.', 'Denied.'],
    });
    const first = await page.say('Pay');
    expect([statusOf(first), textsOf(first)[1], ...approvalsOf(first)]).toEqual([
      'done',
      'Asked.',
      ...Array(3).fill('waiting'),
    ]);
    expect(statesOf(first)).toEqual(['refund input-available', 'refund input-available', 'pay approval-requested']);
    expect(textsOf(await page.say('Hello?')).at(-1)).toBe('Hello.');

    await page.decide(asked(first)[0], true);
    // A page posts by itself only for its last message.
    void page.call('sendMessage');
    await page.until((view) => view.status === 'ready' && cardsOf(view, 1).at(-1).state === 'output-available');
    await eventually(async () => textsOf({ messages: await history() }).at(-1) === 'Paid.');
    expect([(await page.call('view')).posts, paid.mock.calls.length]).toEqual([3, 1]);

    const [denied, withdrawn] = (await chat.state()).approvals;
    await chat.turn(withdrawn.id).stop();
    await chat.deny(denied.id);
    const stored = { messages: (await history()).slice(0, 2) };
    expect(approvalsOf(stored).sort()).toEqual(['approved', 'denied', 'withdrawn']);
    expect(statesOf(stored).sort()).toEqual(['pay output-available', 'refund output-denied', 'refund output-error']);
  });

  test('an answer that comes after a stop is told that the call was withdrawn, and is not posted again', async () => {
    const paid = jest.fn();
    const { page, chat, stop } = await start({ handler, tools: [pay(paid)], script: [reply.calls(calls('pay'))] });
    const [card] = asked(await page.say('Pay'));
    await stop();
    await untilStatus(chat, 'idle');
    await page.decide(card, true);
    const view = await page.untilReply('stopped');
    expect(cardsOf(view)).toMatchObject([{ state: 'output-error', errorText: 'Stopped before it ran.' }]);
    expect([approvalsOf(view), view.posts]).toEqual([['withdrawn'], 2]);
    expect(paid).not.toHaveBeenCalled();
  });
});
