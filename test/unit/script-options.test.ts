import { fault, reply } from 'durable-claude/testing';

const misspelt: any = { delay: 5 };

test.each([
  ['reply.text', () => reply.text('Hi', misspelt)],
  ['reply.call', () => reply.call('look', {}, misspelt)],
  ['reply.calls', () => reply.calls([], misspelt)],
  ['reply.blocks', () => reply.blocks([], misspelt)],
  ['fault.status', () => fault.status(500, misspelt)],
  ['fault.errorEvent', () => fault.errorEvent('Hi', undefined, misspelt)],
  ['fault.cut', () => fault.cut('Hi', misspelt)],
  ['fault.earlyEnd', () => fault.earlyEnd('Hi', misspelt)],
  ['fault.silence', () => fault.silence('Hi', misspelt)],
])('%s refuses a misspelt option', (name, make) => {
  expect(make).toThrow(`${name}: the option "delay" is unknown.`);
});

test('a value of the wrong kind is refused, and one that is left undefined is not', () => {
  expect(() => reply.text('Hi', { delayMs: '1s' as any })).toThrow('delayMs must be a number of milliseconds.');
  expect(() => reply.text('Hi', { chunkChars: 0 })).toThrow('chunkChars must be a whole number above 0.');
  expect(reply.text('Hi', { stopReason: null, delayMs: undefined })).toMatchObject({ kind: 'reply', stopReason: null });
});
