import fc from 'fast-check';
import { Pacer } from '../../dist/client/watching/pacer';

const text = (text) => ({ type: 'text', step: 1, text }) as const;
const retry = { type: 'retry', step: 1, reason: 'Lost' } as const;
const textDue = (pacer, now) => [...pacer.due(now)].map((event) => event.text).join('');

test('a burst is shown evenly over its time, from the first moment on', () => {
  const pacer = new Pacer();
  pacer.add([text('x'.repeat(210))], 1000, 0);
  const sizes = Array.from({ length: 21 }, (_, tick) => textDue(pacer, tick * 50).length);
  expect(sizes).toEqual(Array(21).fill(10));
  expect(pacer.waitMs).toBe(Infinity);
});

test('text that comes often is not held back', () => {
  const pacer = new Pacer();
  pacer.add([text('Hello')], 100, 0);
  expect(textDue(pacer, 0)).toBe('Hello');
});

test('any other event is shown at once, after the text that came before it', () => {
  const pacer = new Pacer();
  pacer.add([text('Hello')], 1000, 0);
  pacer.add([retry], 1000, 1);
  expect([...pacer.due(1)]).toEqual([text('Hello'), retry]);
});

test('whenever it is read, nothing is lost, doubled or reordered, and no character is split', () => {
  const piece = fc.string({ unit: fc.constantFrom('a', 'b', '😀'), minLength: 1, maxLength: 40 }).map(text);
  const burst = fc.record({ events: fc.array(fc.oneof(piece, fc.constant(retry))), overMs: fc.nat(2000) });
  const flat = (events) => events.map((event) => event.text ?? '|').join('');
  fc.assert(
    fc.property(fc.array(fc.tuple(burst, fc.array(fc.nat(300)))), (bursts) => {
      const pacer = new Pacer();
      const shown = [];
      let now = 0;
      for (const [{ events, overMs }, waits] of bursts) {
        pacer.add(events, overMs, now);
        for (const ms of waits) shown.push(...pacer.due((now += ms)));
      }
      shown.push(...pacer.due(Infinity));
      expect(flat(shown)).toBe(flat(bursts.flatMap(([{ events }]) => events)));
      expect(shown.filter(({ text }) => text === '' || text?.isWellFormed() === false)).toEqual([]);
    }),
    { seed: 1, numRuns: 300 },
  );
});
