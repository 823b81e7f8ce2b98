import { defineAgent, subAgent } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { fixture, textOf } from '../fixtures/mcp';
import { answer, eventually, historiesOf, newId, setUp } from '../support';

/** Claude has the server note the user's message, and answers with all that the server has noted. */
function script({ messages }) {
  const { content } = messages.at(-1);
  if (content[0].type === 'tool_result') return textOf(content[0]);
  const [text, helper] = textOf({ content }).split(' by ');
  return helper ? reply.call(helper, { task: text }) : reply.call('fix__note', { text });
}

const say = async (chat, message) => (await answer(chat, message)).text;

test("a server's state is its owner's, across conversations and sub-agents", async () => {
  const source = fixture({ tools: ['note'] }).source();
  const helper = subAgent(defineAgent({ name: 'helper', tools: [source] }), { description: 'Helps.' });
  const { agents } = await setUp({ script, tools: [source, helper] });
  const run = async (owner, message) => (await agents.run('test', { owner, message })).text;
  expect(await run('ann', 'a1')).toBe('a1');
  expect(await run('bob', 'b1')).toBe('b1');
  expect(await run('ann', 'a2 by helper')).toBe('a1,a2');
});

test('a conversation with no owner shares state only with its sub-agents, even if its id is used again', async () => {
  const source = fixture({ tools: ['note'] }).source();
  const helper = subAgent(defineAgent({ name: 'helper', tools: [source] }), { description: 'Helps.' });
  const { agents, chat, id } = await setUp({ script, tools: [source, helper] });
  expect(await say(chat, 'one')).toBe('one');
  expect(await say(agents.conversation('test', { id: newId(), owner: id }), 'other')).toBe('other');
  expect(await say(chat, 'two by helper')).toBe('one,two');
  await chat.delete();
  expect(await say(agents.conversation('test', { id }), 'new')).toBe('new');
});

test('a conversation with no owner keeps its state across a rollover', async () => {
  const { chat, client, id } = await setUp({
    script,
    tools: [fixture({ tools: ['note'] }).source()],
    worker: { rollover: { events: 20 } },
  });
  expect(await say(chat, 'one')).toBe('one');
  await eventually(async () => (await historiesOf(client, id)).length > 1);
  expect(await say(chat, 'two')).toBe('one,two');
});
