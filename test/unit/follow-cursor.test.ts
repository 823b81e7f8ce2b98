import { Changes } from '../../dist/client/watching/changes';
import { fromCursor } from '../../dist/client/watching/cursor';

test.each([
  ['has its outcome', { type: 'message', origin: 'tool' }],
  ['is withdrawn', { type: 'refused', problem: { code: 'stopped', message: 'Withdrawn.' } }],
])('a cursor reaches back to an ended turn only until its call in the background %s', (_, last) => {
  const changes = new Changes('origin');
  const fromAfter = (...entries) => {
    for (const entry of entries) Array.from(changes.add({ ...entry, seq: changes.seq + 1 }));
    Array.from(changes.owed());
    return fromCursor(changes.current().cursor).from;
  };
  const from = fromAfter(
    { type: 'message', id: 'a', origin: 'user', content: 'Sign it' },
    { type: 'turn', turn: 1, id: 'a', message: 1 },
    { type: 'waiting', turn: 1, step: 1, id: 'key', background: true },
    { type: 'end', turn: 1, steps: 1, usage: {}, stopReason: 'end_turn' },
  );
  expect(from).toBe(1);
  expect(fromAfter({ ...last, id: 'key' })).toBe(5);
});
