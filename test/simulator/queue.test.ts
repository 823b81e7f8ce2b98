import { Stage, text } from './stage';

test('a message sent while another fails is still answered', () => {
  const chat = new Stage();
  chat.send('a', 'A');
  chat.send('b', 'B');
  expect(chat.status).toMatchObject({ status: 'running', queued: 1, turnId: 'a' });
  chat.finish('ask', { type: 'rejected', message: 'Rejected.', final: true });
  expect(chat.outcomeOf('a')).toBe('rejected');
  expect(chat.transcript.at(-1)).toEqual({ role: 'user', content: 'B' });
  chat.reply([text('Re: B')]);
  expect(chat.read({ name: 'turn', id: 'b' })[1]).toMatchObject({ type: 'result', result: { text: 'Re: B' } });
});

test('past a thousand queued messages, the next is refused', () => {
  const chat = new Stage();
  chat.together(() => {
    for (let n = 1; n <= 1001; n++) chat.send(`${n}`);
  });
  expect([chat.outcomeOf('1000'), chat.outcomeOf('1001')]).toEqual([undefined, 'queue_full']);
  expect(chat.status.queued).toBe(999);
});
