import { reply } from 'durable-claude/testing';
import { answer, messagesIn, newId, setUp, tool } from '../support';

const user = (content) => ({ role: 'user', content });
const assistant = (content) => ({ role: 'assistant', content });
const call = (id) => ({ type: 'tool_use', id, name: 'look', input: {} });
const result = (id) => ({ type: 'tool_result', tool_use_id: id, content: 'ok' });

test('a transcript starts a fork, which leaves the original alone', async () => {
  const { chat, agents, claude } = await setUp({
    tools: [tool('look', () => 'seen')],
    script: [reply.call('look', {}, { thinking: 'Look first.' }), 'One', 'Forked', 'Still forked'],
  });
  await answer(chat, 'Hello');
  const messages = await chat.transcript();
  const fork = agents.conversation('test', { id: newId(), messages });
  await answer(fork, 'Another way');
  await answer(fork, 'And on');

  const sent = messagesIn(claude.requests.at(-1));
  expect(sent.slice(0, 4)).toEqual([messages[0], assistant([messages[1].content[1]]), ...messages.slice(2)]);
  expect(sent).toHaveLength(7);
  expect(await chat.transcript()).toEqual(messages);
});

test('a hand-written loop’s messages are taken as it kept them', async () => {
  const marked = (text) => ({ type: 'text', text, cache_control: { type: 'ephemeral' } });
  const messages = [
    user(['a', 'b', 'c', 'd'].map(marked)),
    { ...assistant([{ type: 'text', text: ' ' }, call('a')]), id: 'msg_1', stop_reason: 'tool_use' },
    user([result('a')]),
    assistant([]),
  ];
  const { run, claude } = await setUp({ script: ['Done'] });
  await run('Go on', { messages });
  expect(claude.rejections).toEqual([]);
  expect(claude.requests[0].body.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user', 'user']);
});

test('an unusable history is refused with its index and the reason, from any client', async () => {
  const { agents, client, taskQueue, claude } = await setUp();
  const messages = [user('Hi'), assistant([call('a')])];
  await expect(agents.run('test', { message: 'Go', messages })).rejects.toThrow(
    'messages[1] calls a, and no tool_result',
  );
  const args = [{ agent: 'test', message: 'Go', messages: [user([result('a')])] }];
  await expect(client.workflow.execute('claudeAgent', { workflowId: newId(), taskQueue, args })).rejects.toMatchObject({
    cause: { type: 'invalid_input', details: [{ message: expect.stringContaining('messages[0] answers a') }] },
  });
  expect(claude.requests).toEqual([]);
});
