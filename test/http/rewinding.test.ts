import { defineAgent, handOff, subAgent, wakeUp } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { answer, eventually, latch, tool, untilStatus } from '../support';
import { serveChat, userMessage } from './support';

const tools = [
  tool('read', () => 'Read'),
  tool('pay', () => 'Paid', { approval: true }),
  tool('mail', () => 'Sent', { atMostOnce: true }),
  tool('sign', undefined, { external: { background: true } }),
];
const child = defineAgent({ name: 'child', tools: tools.slice(0, 3) });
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

test('a turn in which an approved, external or atMostOnce call ran cannot be changed, nor can an earlier one', async () => {
  const { chat, change } = await serve();
  await answer(chat, 'hello', { messageId: 'first' });
  for (const message of ['pay', 'sign', 'mail', 'child mail', 'child pay']) {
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
    expect([message, await change(turn.id)]).toEqual([message, 'changed']);
  }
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
  await client.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution: { workflowId } });
  await eventually(() =>
    client.workflow
      .getHandle(workflowId)
      .describe()
      .then(
        () => false,
        () => true,
      ),
  );
  expect(await change('delegated')).toEqual(refusalFor('child'));

  await answer(chat, 'mail', { messageId: 'mailed' });
  await answer(chat, 'transfer', { messageId: 'transferred' });
  expect(await change('mailed')).toEqual(refusalFor('mail'));
  expect(await change('transferred')).toBe('changed');
});
