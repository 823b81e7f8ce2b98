import { fork } from 'node:child_process';
import { once } from 'node:events';
import { reply } from 'durable-claude/testing';
import { address, afterTest, answer, eventually, historiesOf, newId, png, stage } from '../support';

const WORKER = require.resolve('../fixtures/measured-worker.js');
/** The curly quote is beyond Latin-1, which makes V8 use two bytes for each character of a string. */
const picture = () => [png(2_250_000), { type: 'text', text: 'What’s this?' }];

test('a cached conversation holds its transcript once, however the text came in', async () => {
  const script = ({ messages }) => (messages.at(-1).content === 'Read' ? reply.call('read', {}) : 'It’s done');
  const { agents, claude, client, taskQueue } = await stage({ script });
  const worker = fork(WORKER, [JSON.stringify({ address, taskQueue, baseURL: claude.client().baseURL })], {
    execArgv: ['--expose-gc', '--require', WORKER],
    stdio: 'ignore',
  });
  afterTest(() => worker.kill('SIGKILL'));
  const converse = async (messages, earlier?) => {
    const chat = agents.conversation('test', { id: newId(), messages: earlier });
    for (const message of messages) await answer(chat, message);
    return chat;
  };
  const heapBytes = async () => {
    // V8 keeps the last string that a regular expression matched, so end on a small conversation.
    await converse(['Hi']);
    worker.send('measure');
    return (await once(worker, 'message'))[0];
  };

  const ways = {
    image: () => converse([picture()]),
    text: () => converse([`It’s ${'x'.repeat(3_000_000)}`]),
    result: () => converse(['Read']),
    opening: () => converse(['Hi'], [{ role: 'user', content: picture() }]),
    rollover: async () => {
      const chat = await converse([picture(), picture()]);
      // The rollover follows the answer.
      await eventually(async () => (await historiesOf(client, chat.id)).length > 1);
      const carriers = `TaskQueue = '${taskQueue}' AND WorkflowType = 'claudeAgentCarrier' AND CloseTime IS NOT NULL`;
      await eventually(async () => (await client.workflow.count(carriers)).count > 0);
      return chat;
    },
  };
  await converse(['Read']);
  let before = await heapBytes();
  const copies = {};
  for (const [way, begin] of Object.entries(ways)) {
    const chars = JSON.stringify(await (await begin()).transcript()).length;
    const after = await heapBytes();
    copies[way] = Math.round((after - before) / chars);
    before = after;
  }
  expect(copies).toEqual({ image: 1, text: 1, result: 1, opening: 1, rollover: 1 });
}, 180_000);
