import { defineAgent, subAgent } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import { z } from 'zod';
import { answer, callsThenDone, eventually, latch, newId, resultsIn, setUp, tool, untilStatus } from '../support';

const CHILD_MODEL = 'claude-haiku-5-5';
const child = (options = {}) => defineAgent({ name: 'child', model: CHILD_MODEL, ...options });
const delegating = (agent) => [subAgent(agent, { description: 'Hands work on.' })];
const DELEGATE = reply.call('child', { task: 'Find it' });
const usage = (output_tokens) => ({ usage: { output_tokens } });

/** One script for each agent. */
const scripts = (parent, ofChild) => (request) => (request.model === CHILD_MODEL ? ofChild : parent).shift();
const ofParent = (claude) => claude.requests.filter(({ body }) => body.model !== CHILD_MODEL);

test('context flows down and usage up, across the child’s rollovers', async () => {
  const context = z.object({ customer: z.string() });
  const look = jest.fn((_input, call) => call.context.customer);
  const { run, claude, agents } = await setUp({
    context,
    tools: delegating(child({ context, tools: [tool('look', look)] })),
    script: scripts(
      [DELEGATE, 'All done'],
      [...callsThenDone('look', 3, usage(100)).slice(0, -1), reply.text('Found', usage(7))],
    ),
    worker: { rollover: { events: 20 } },
  });
  const result = await run('Go', { context: { customer: 'c-7' } });
  expect(look.mock.results.map(({ value }) => value)).toEqual(['c-7', 'c-7', 'c-7']);
  expect(claude.requests[1].body.messages).toEqual([{ role: 'user', content: 'Find it' }]);
  expect(resultsIn(ofParent(claude)[1])).toMatchObject([{ content: 'Found' }]);
  expect(result).toMatchObject({ steps: 2, usage: { [CHILD_MODEL]: { output_tokens: 307 } } });
  await eventually(async () => (await agents.list({ agent: 'child' })).length === 1);
});

test.each([
  ['token_limit', { limits: { maxTokens: 5000 } }],
  [
    'cost_limit',
    {
      limits: { maxCost: 5 },
      prices: { 'claude-sonnet-5-6': { input: 0, output: 0 }, [CHILD_MODEL]: { input: 0, output: 1000 } },
    },
  ],
])('what a child spends stops it, and then its parent, with %s', async (code, options) => {
  const { run, claude } = await setUp({
    ...options,
    tools: delegating(child({ tools: [tool('look', () => 'seen')] })),
    script: scripts([DELEGATE], callsThenDone('look', 10, usage(3000))),
  });
  await expect(run()).rejects.toMatchObject({ code, usage: { [CHILD_MODEL]: { output_tokens: 6000 } } });
  expect(claude.requests).toHaveLength(3);
});

test('a child that fails becomes an error result', async () => {
  const { run, claude } = await setUp({
    tools: delegating(child()),
    script: scripts([DELEGATE, 'Done'], [fault.status(400, { message: 'No such effort' })]),
  });
  await run();
  expect(resultsIn(ofParent(claude)[1])).toMatchObject([
    { is_error: true, content: expect.stringContaining('No such effort') },
  ]);
});

test('a stop reaches the child’s tool, and what the child spent is still counted', async () => {
  const [started, aborted] = [latch(), latch()];
  const slow = tool('slow', (_input, { signal }) => {
    signal.addEventListener('abort', aborted.open);
    started.open();
    return aborted.opened;
  });
  const { chat } = await setUp({
    tools: delegating(child({ tools: [slow] })),
    script: scripts([DELEGATE, 'Next'], [reply.call('slow', {}, usage(50))]),
  });
  const turn = await chat.send('Go');
  await started.opened;
  await chat.stop();
  await expect(turn.result()).rejects.toMatchObject({
    code: 'stopped',
    usage: { [CHILD_MODEL]: { output_tokens: 50 } },
  });
  await aborted.opened;
  expect((await answer(chat, 'Something else')).text).toBe('Next');
});

test('a grandchild’s approvals are seen, announced and decided at the top', async () => {
  const pay = jest.fn((_input) => 'paid');
  const onApprovalRequest = jest.fn();
  const grandchild = child({ name: 'payer', tools: [tool('pay', pay, { approval: true })] });
  const payments = reply.calls([1, 2].map((amount) => ({ name: 'pay', input: { amount } })));
  const { chat, claude } = await setUp({
    tools: delegating(child({ tools: delegating(grandchild) })),
    onApprovalRequest,
    script: scripts([DELEGATE, 'Done'], [reply.call('payer', { task: 'Pay' }), payments, 'Paid one', 'It paid one']),
  });
  const turn = await chat.send('Go');
  await eventually(() => onApprovalRequest.mock.calls.length === 2);
  const [one, two] = (await chat.state()).approvals.toSorted((a, b) => a.input.amount - b.input.amount);
  expect(one).toMatchObject({ agent: 'payer', tool: 'pay' });
  expect(onApprovalRequest.mock.calls[0][0].conversationId).toBe(chat.id);
  await chat.deny(two.id, { reason: 'Too much' });
  await chat.approve(one.id);
  await turn.result();
  expect(pay.mock.calls.map(([input]) => input)).toEqual([{ amount: 1 }]);
  expect(resultsIn(claude.requests[3])[1].content).toContain('Too much');
});

test('a terminated parent leaves no child running', async () => {
  const { chat, client, agents } = await setUp({
    tools: delegating(child({ tools: [tool('pay', () => 'paid', { approval: true })] })),
    script: scripts([DELEGATE], [reply.call('pay', {})]),
  });
  await chat.send('Go');
  await untilStatus(chat, 'needs_approval');
  await client.workflow.getHandle(chat.id).terminate();
  await eventually(async () => (await agents.list({ status: 'closed' })).length === 2);
});

test('a blocked child shows at the top, where resume reaches it', async () => {
  const { chat, claude } = await setUp({
    tools: delegating(child()),
    script: (request) => (request.model === CHILD_MODEL ? fault.status(404, { message: 'model: no such' }) : DELEGATE),
  });
  const turn = await chat.send('Go');
  expect((await untilStatus(chat, 'blocked')).blocked.reason).toContain('no such');
  claude.play(scripts(['Done'], ['Found']));
  await chat.resume();
  expect((await turn.result()).text).toBe('Done');
});

test('nesting stops five deep', async () => {
  let agent = child({ name: 'level6' });
  for (let level = 5; level > 0; level--) agent = child({ name: `level${level}`, tools: delegating(agent) });
  const { agents, claude } = await setUp({
    tools: delegating(agent),
    script: ({ messages, tools }) => (messages.length > 1 ? 'Done' : reply.call(tools[0].name, { task: 'Deeper' })),
  });
  await agents.run('test', { id: newId(), message: 'Go' });
  expect(claude.requests).toHaveLength(12);
  expect(resultsIn(claude.requests[6])).toMatchObject([{ is_error: true, content: expect.stringContaining('5 deep') }]);
});
