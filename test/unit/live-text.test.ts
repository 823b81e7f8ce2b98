import fc from 'fast-check';
import { LiveText } from '../../dist/client/watching/live-text';
import { shown } from '../support/basics';

test('whatever heartbeats a reader happens to see, it ends with the committed text', () => {
  const attempts = fc.array(fc.record({ text: fc.stringMatching(/^[ab]{0,12}$/), failed: fc.boolean() }), {
    minLength: 1,
    maxLength: 4,
  });
  const polls = fc.array(fc.record({ attempt: fc.nat(3), length: fc.nat(12), tail: fc.integer({ min: 1, max: 12 }) }), {
    maxLength: 12,
  });
  fc.assert(
    fc.property(attempts, polls, (tries, seen) => {
      const reader = new LiveText();
      const events = seen.flatMap((poll) => {
        const index = poll.attempt % tries.length;
        const text = tries[index].text.slice(0, poll.length);
        const offset = Math.max(text.length - poll.tail, 0);
        const failures = tries.slice(0, index).filter(({ failed }) => failed).length;
        return [
          ...reader.streamed({
            turnId: 't',
            step: 1,
            seq: 1,
            attempt: index + 1,
            failures,
            text: { offset, text: text.slice(offset) },
          }),
        ];
      });
      const { text } = tries.at(-1);
      events.push(...reader.committed(2, { type: 'reply', step: 1, text, thinking: '' }));
      expect(shown(events).join('')).toBe(text);
    }),
    { seed: 1, numRuns: 500 },
  );
});
