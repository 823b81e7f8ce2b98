import { defineAgent, defineTool, handOff, subAgent, workflowTool } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import { answer, eventually, historiesOf, resultsIn, setUp, untilStatus } from '../support';

function refundTool(approval: any = { background: true }) {
  const run = jest.fn(({ amount }) => `refunded ${amount}`);
  return { run, tools: [defineTool({ name: 'refund', input: z.object({ amount: z.number() }), approval, run })] };
}

const refunds = (...amounts) => reply.calls(amounts.map((amount) => ({ name: 'refund', input: { amount } })));
const script =
  (first) =>
  ({ messages }) =>
    messages.length === 1 ? first : 'Noted';
const inputsOf = (run) => run.mock.calls.map(([input]) => input);
const approvalsOf = async (chat, count) => {
  const { approvals } = await eventually(() => chat.state().then((state) => state.approvals.length === count && state));
  return approvals.toSorted((a, b) => a.input.amount - b.input.amount);
};
/** What the `count`th request, which an outcome started, told Claude. */
const outcomeIn = async (claude, count) =>
  resultsIn(await eventually(() => claude.requests[count - 1])).map(({ text }) => text);

test('the chat goes on, and an approval, an edit and a denial each start a turn', async () => {
  const { run, tools } = refundTool();
  const { chat, claude } = await setUp({ tools, script: script(refunds(1, 2, 3)) });
  await answer(chat, 'Go');
  expect(resultsIn(claude.requests[1]).map(({ content }) => content)).toEqual(
    Array(3).fill(expect.stringMatching(/^This call has not run: it waits for a person/)),
  );
  expect((await answer(chat, 'Any news?')).text).toBe('Noted');
  const [first, second, third] = await approvalsOf(chat, 3);
  expect(first).toMatchObject({ tool: 'refund', input: { amount: 1 }, background: true });
  expect([(await chat.state()).status, inputsOf(run)]).toEqual(['needs_approval', []]);

  await chat.approve(first.id);
  expect(await outcomeIn(claude, 4)).toEqual([expect.stringContaining('{"amount":1} has finished'), 'refunded 1']);
  await chat.approve(second.id, { input: { amount: 20 } });
  expect((await outcomeIn(claude, 5))[1]).toMatch(/^\[A person changed .*{"amount":20}]\n\nrefunded 20$/);
  await chat.deny(third.id, { reason: 'Too late' });
  expect(await outcomeIn(claude, 6)).toEqual([
    expect.stringContaining('{"amount":3} has failed'),
    'A person denied this call, so it did not run. Their reason: Too late',
  ]);

  expect((await untilStatus(chat, 'idle')).approvals).toEqual([]);
  expect(inputsOf(run)).toEqual([{ amount: 1 }, { amount: 20 }]);
  expect((await chat.turns()).map(({ origin }) => origin)).toEqual(['user', 'user', 'tool', 'tool', 'tool']);
  expect(claude.rejections).toEqual([]);
});

test('one that expires starts a turn, and a call that the rule lets through runs at once', async () => {
  const { run, tools } = refundTool({ background: true, timeout: 500, when: ({ amount }) => amount > 1 });
  const { chat, claude } = await setUp({ tools, script: script(refunds(1, 2)) });
  await answer(chat, 'Go');
  expect(resultsIn(claude.requests[1])[0].content).toBe('refunded 1');
  expect((await outcomeIn(claude, 3))[1]).toMatch(/^This call needed approval and nobody gave it in time/);
  expect(inputsOf(run)).toEqual([{ amount: 1 }]);
});

test.each([{ background: true }, true])('an approval crosses a rollover, and is announced once: %j', async (mode) => {
  const { run, tools } = refundTool(mode);
  const onApprovalRequest = jest.fn();
  const worker = { rollover: { events: 20 } };
  const { chat, claude, client, id } = await setUp({ tools, onApprovalRequest, worker, script: script(refunds(1)) });
  await chat.send('Go');
  const [approval] = await approvalsOf(chat, 1);
  await eventually(() => onApprovalRequest.mock.calls.length > 0);
  const runs = (await historiesOf(client, id)).length;
  // An answer that fits no call makes the history grow, and changes nothing else.
  await eventually(async () => {
    await client.workflow.getHandle(id).signal('resolve', { id: 'no such call', value: 1 });
    return (await historiesOf(client, id)).length > runs;
  });

  expect((await chat.state()).approvals).toEqual([approval]);
  await chat.approve(approval.id);
  await eventually(() => JSON.stringify(claude.requests.at(-1).body.messages).includes('refunded 1'));
  expect([inputsOf(run), onApprovalRequest.mock.calls.length]).toEqual([[{ amount: 1 }], 1]);
});

test('a one-turn run has no later turn, so it waits', async () => {
  const { agents, claude, id } = await setUp({ tools: refundTool().tools, script: script(refunds(1)) });
  const turn = await agents.start('test', { id, message: 'Go' });
  const { approvals } = await untilStatus(agents.get(id), 'needs_approval');
  expect([approvals[0].background, claude.requests.length]).toEqual([undefined, 1]);
  await agents.get(id).approve(approvals[0].id);
  await turn.result();
  expect(resultsIn(claude.requests[1])).toMatchObject([{ content: 'refunded 1' }]);
});

test.each([subAgent, handOff])('%p refuses it', (make: any) => {
  const options = { description: 'Helps.', approval: { background: true } };
  expect(() => make(defineAgent({ name: 'other' }), options)).toThrow(/approval.background cannot go with a sub-agent/);
});

test('workflowTool refuses it', () => {
  const options: any = { name: 'ship', input: z.object({}), workflowType: 'ship', approval: { background: true } };
  expect(() => workflowTool(options)).toThrow('Tool "ship": approval.background cannot go with a workflow.');
});
