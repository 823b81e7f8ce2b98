import { Decline, defineAgent, handOff, subAgent, wakeUp } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import { fixture } from '../fixtures/mcp';
import { answer, deleteWorkflow, eventually, latch, png, tool, untilStatus } from '../support';
import { serveChat, userMessage } from './support';

const tools = [
  tool('read', () => 'Read'),
  tool('pay', () => 'Paid', { approval: true }),
  tool('tip', () => 'Paid', { approval: { when: () => false } }),
  tool('mail', () => 'Sent', { atMostOnce: true }),
  tool('sign', undefined, { external: { background: true } }),
  tool('order', () => 'Ordered', { approval: { background: true } }),
];
const child = defineAgent({ name: 'child', tools: tools.slice(0, 4) });
const helper = subAgent(child, { description: 'Helps.' });

/** A message such as `child mail` calls the first tool, with the rest as its task. */
function script({ messages }) {
  const { content } = messages.at(-1);
  const text = typeof content === 'string' ? content : content.findLast(({ type }) => type === 'text')?.text;
  const [name, task] = text?.split(' ') ?? ['hello'];
  return name === 'hello' ? 'Done.' : reply.call(name, task ? { task } : {});
}

async function serve(options = {}) {
  const served = await serveChat({ tools: [...tools, helper], script, ...options });
  async function change(messageId, how: object = { trigger: 'regenerate-message' }) {
    const response = await served.request('', { id: served.id, message: userMessage(messageId, 'hello'), ...how });
    const text = await response.text();
    return response.ok ? 'changed' : `${response.status} ${text}`;
  }
  return { ...served, change };
}
const refusalFor = (name) => expect.stringMatching(`^409 .*"${name}" may have taken effect`);

test('a turn in which a tool with approval, external or atMostOnce ran cannot be changed, nor can an earlier one', async () => {
  const { chat, change } = await serve();
  await answer(chat, 'hello', { messageId: 'first' });
  for (const message of ['pay', 'sign', 'mail', 'tip', 'child mail', 'child tip', 'child pay']) {
    const turn = await chat.send(message, { messageId: message });
    if (message.endsWith('pay')) await chat.approve((await untilStatus(chat, 'needs_approval')).approvals[0].id);
    await turn.result();
    const before = await chat.turns();
    const refusal = refusalFor(message.split(' ')[0]);
    expect([await change(message), await change(message, { messageId: message })]).toEqual([refusal, refusal]);
    expect(await change('first')).toEqual(refusalFor('pay'));
    expect(await chat.turns()).toEqual(before);
  }
});

test('a turn can be changed if its calls are ordinary, were denied or still wait for approval', async () => {
  const { chat, change } = await serve();
  await answer(chat, 'mail');
  for (const [index, message] of ['read', 'child read', 'pay', 'pay', 'child pay'].entries()) {
    const turn = await chat.send(message, { messageId: `m${index}` });
    const { approvals } = await untilStatus(chat, message.endsWith('pay') ? 'needs_approval' : 'idle');
    if (index === 2) await chat.deny(approvals[0].id);
    if (index <= 2) await turn.result();
    expect([message, await change(turn.id, { messageId: turn.id })]).toEqual([message, 'changed']);
  }
});

test('a turn with an approval in the background can be changed until that is given', async () => {
  const { chat, change } = await serve({
    script: [1, 2].flatMap(() => [reply.call('order', {}), 'Asked.']).concat('Done.'),
  });
  await answer(chat, 'Order', { messageId: 'one' });
  expect(await change('one')).toBe('changed');
  const { approvals } = await chat.state();
  expect(approvals).toHaveLength(1);
  await chat.approve(approvals[0].id);
  expect(await change('one')).toEqual(refusalFor('order'));
});

test('a regeneration sends the turn’s own messages, those that steered it or were declined too', async () => {
  const [began, finish] = [latch(), latch()];
  let declines = true;
  const { chat, change, claude } = await serve({
    tools: [tool('slow', () => (began.open(), finish.opened))],
    onMessage: ({ message }) => {
      if (declines && typeof message !== 'string') throw new Decline('No photos.');
    },
    script: [reply.call('slow', {}), 'Done.', 'Again.', 'Seen.'],
  });
  const turn = await chat.send('First', { messageId: 'one' });
  await began.opened;
  await chat.send('And this', { messageId: 'steering', steer: true });
  await eventually(async () => (await chat.state()).queued === 1);
  finish.open('ok');
  await turn.result();
  expect(await change('steering', { messageId: 'steering' })).toMatch(/^409 That message joined/);
  // A page regenerates from the last of the user's messages.
  expect(await change('steering')).toBe('changed');
  expect(JSON.stringify(claude.requests[2].body.messages)).toMatch(/First.*And this/);

  const photo = png(100);
  await expect(answer(chat, [photo], { messageId: 'photo' })).rejects.toMatchObject({ code: 'declined' });
  declines = false;
  expect(await change('photo')).toBe('changed');
  expect(claude.requests[3].body.messages.at(-1).content).toMatchObject([photo]);
});

test('an edit whose worker leaves after the check is still made whole', async () => {
  const { chat, change, worker, startWorker, agent } = await serve();
  await answer(chat, 'read', { messageId: 'one' });
  const prototype = Object.getPrototypeOf(chat);
  const { pinnedTools, send } = prototype;
  const checks = jest.spyOn(prototype, 'pinnedTools').mockImplementationOnce(async function (this: unknown, wait) {
    const pinned = await pinnedTools.call(this, wait);
    await worker.stop();
    return pinned;
  });
  const sends = jest.spyOn(prototype, 'send').mockImplementationOnce(async function (this: unknown, ...given) {
    const turn = await send.apply(this, given);
    await startWorker(agent);
    return turn;
  });
  expect(await change('one', { messageId: 'one' })).toBe('changed');
  for (const spy of [checks, sends]) spy.mockRestore();
  expect(await chat.turns()).toMatchObject([{ id: 'one', message: 'hello', status: 'done' }]);
});

test('a call counts even if a repair has turned it into text', async () => {
  const { chat, change } = await serve({
    script: ({ messages }) => {
      if (messages.length === 1) return reply.call('mail', {});
      const hasResult = JSON.stringify(messages).includes('"type":"tool_result"');
      return hasResult ? fault.status(400, { message: 'messages.2.content.0: Invalid block' }) : 'Done.';
    },
  });
  await answer(chat, 'Mail', { messageId: 'one' });
  expect(JSON.stringify(await chat.transcript())).not.toContain('"type":"tool_use"');
  expect(await change('one')).toEqual(refusalFor('mail'));
});

test('an MCP call counts unless its tool was pinned as safe, and always if the API made it', async () => {
  const source = fixture({ tools: [{ name: 'reads', annotations: { readOnlyHint: true } }] }).source();
  const { chat, change, claude } = await serve({ tools: [source] });
  await answer(chat, 'fix__reads', { messageId: 'one' });
  expect(await change('one')).toBe('changed');
  const unmarked = [{ name: 'fix__reads', source: 'fix' }];
  const pinned = jest.spyOn(Object.getPrototypeOf(chat), 'pinnedTools').mockResolvedValueOnce(unmarked);
  expect(await change('one')).toEqual(refusalFor('fix__reads'));
  pinned.mockRestore();

  claude.play([
    reply.blocks([
      { type: 'mcp_tool_use', id: 'mcptoolu_1', name: 'create_issue', server_name: 'tracker', input: {} },
      { type: 'mcp_tool_result', tool_use_id: 'mcptoolu_1', is_error: false, content: 'Filed' },
      { type: 'text', text: 'Done.' },
    ]),
  ]);
  await answer(chat, 'File it', { messageId: 'two' });
  expect(await change('two')).toEqual(refusalFor('create_issue'));
});

test('a turn that only set a wake-up can be changed', async () => {
  const script = [reply.call('wake_up', { after: '1h', note: 'Ask' }), 'Later.', 'Now.'];
  const { chat, change } = await serve({ tools: [wakeUp({ max: '1 day' })], script });
  await answer(chat, 'Remind me', { messageId: 'one' });
  expect((await chat.state()).waiting).toHaveLength(1);
  expect(await change('one')).toBe('changed');
});

test('a call that still runs is not stopped by the edit that it refuses', async () => {
  const [began, finish] = [latch(), latch()];
  const slow = tool('slow', () => (began.open(), finish.opened), { atMostOnce: true });
  const { chat, change } = await serve({ tools: [slow] });
  const turn = await chat.send('slow');
  await began.opened;
  expect(await change(turn.id)).toEqual(refusalFor('slow'));
  finish.open('Sent');
  expect((await turn.result()).text).toBe('Done.');
});

test('a turn cannot be changed if what its calls did can no longer be known', async () => {
  const other = defineAgent({ name: 'other', tools: [tool('mail', () => 'Drafted')] });
  const transfer = handOff(other, { name: 'transfer', description: 'Transfers.' });
  const { chat, client, change } = await serve({ tools: [...tools, helper, transfer] });
  await answer(chat, 'child read', { messageId: 'delegated' });
  const workflowId = (await chat.turns())[0].steps[0].calls[0].conversationId;
  await deleteWorkflow(client, workflowId);
  expect(await change('delegated')).toEqual(refusalFor('child'));

  await answer(chat, 'mail', { messageId: 'mailed' });
  await answer(chat, 'transfer', { messageId: 'transferred' });
  expect(await change('mailed')).toEqual(refusalFor('mail'));
  expect(await change('transferred', { messageId: 'transferred' })).toBe('changed');
});
