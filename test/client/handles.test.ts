import { setUp } from '../support';

test('the JSON of a client, a handle or a turn has nothing of the connection', async () => {
  const { id, agents, chat, taskQueue } = await setUp({ script: ['Hello'] });
  const turn = await chat.send('Hi', { messageId: 'a' });
  await turn.result();
  expect(JSON.parse(JSON.stringify([agents, chat, turn]))).toEqual([
    { taskQueue },
    { id },
    { id: 'a', conversationId: id },
  ]);
});

test('get refuses options, which would look like a guard', async () => {
  const { id, agents } = await setUp({ script: [] });
  expect(() => (agents as any).get(id, { owner: 'bob' })).toThrow('get takes only an id');
});
