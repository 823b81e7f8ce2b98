import { reply } from 'durable-claude/testing';
import { collect, eventually, newId, setUp, stage, tool } from '../support';

const brief = ({ type, turn, turnId, event, ids }) => {
  if (type === 'turn') return `${turn.id} is ${turn.status}`;
  if (type === 'event') return `${turnId} ${event.type} ${event.text ?? event.tool ?? event.step}`;
  return type === 'dropped' ? `dropped ${ids.join()}` : type;
};

/** Follows in the background, and keeps the turns as a page would. */
function page(chat, options?) {
  const [changes, turns] = [[], new Map()];
  const ended = (async () => {
    for await (const change of chat.follow(options)) {
      changes.push(change);
      if (change.type === 'turn') turns.set(change.turn.id, change.turn);
      if (change.type === 'dropped') for (const id of change.ids) turns.delete(id);
    }
  })();
  const until = (line) => Promise.race([ended, eventually(() => changes.map(brief).includes(line), 30_000)]);
  return { changes, turns, ended, until };
}

test('a follower gets the latest turns, then every change, and ends with the conversation', async () => {
  const script = ['One', 'Two', reply.calls([{ name: 'look', input: {} }]), 'Three', 'Four', 'Five'];
  const { chat } = await setUp({ script, tools: [tool('look', () => 'Seen')] });
  for (const messageId of ['a', 'b']) await (await chat.send('Hello', { messageId })).result();
  const { changes, turns, ended, until } = page(chat, { limit: 1 });
  await until('current');
  expect(changes.map(brief)).toEqual(['b is done', 'current']);

  const events = await collect((await chat.send('Look', { messageId: 'c' })).events());
  await until('c is done');
  const told = changes.filter(({ turnId }) => turnId === 'c').map(({ event }) => event);
  expect(told.filter(({ type }) => type !== 'text')).toEqual(events.filter(({ type }) => type !== 'text'));
  expect(told.flatMap(({ type, text }) => (type === 'text' ? text : [])).join('')).toBe('Three');

  expect((await (await chat.send('Edited', { replace: 'c', messageId: 'd' })).result()).text).toBe('Four');
  await until('d is done');
  expect((await (await chat.regenerate('d')).result()).text).toBe('Five');
  await chat.close();
  await ended;
  expect(changes.map(brief).filter((line) => line.startsWith('dropped'))).toEqual(['dropped c', 'dropped d']);
  expect([...turns.values()]).toEqual(await chat.turns({ limit: 2 }));
  expect(turns.get('d')).toMatchObject({ message: 'Edited', number: 5 });
  await expect(collect((await stage()).agents.get(newId()).follow())).rejects.toMatchObject({ code: 'not_found' });
});
