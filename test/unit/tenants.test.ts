import { defineAgent, mcpServer } from 'durable-claude';
import { handWritten } from '../fixtures/mcp/http';

test.each([undefined, []])('fallbackModels: %p means none', (fallbackModels: any) => {
  expect(defineAgent({ name: 'a', fallbackModels }).fallbackModels).toEqual([]);
});

test.each([
  [{ fallbackModels: 'claude-haiku-5-5' }, 'fallbackModels must be a list'],
  [{ fallbackModels: [undefined] }, "fallbackModels[0] must be a model's id"],
  [{ fallbackModels: false }, 'fallbackModels must be a list'],
  [{ fallbackModels: ['claude-haiku-4-5'], params: { thinking: { type: 'adaptive' } } }, 'haiku-4-5 does not take'],
  [
    { fallbackModels: ['b'], model: 'a', prices: { a: { input: 1, output: 1 } }, limits: { maxCost: 1 } },
    'prices for b',
  ],
  [{ onReply() {}, params: { thinking: { type: 'adaptive', display: 'summarized' } } }, 'cannot check thinking'],
  [{ onReply() {}, params: { context_management: { edits: [{ type: 'compact_20260112' }] } } }, 'cannot compact'],
  [{ onMessage: 'check' }, 'onMessage must be a function'],
])('defineAgent refuses %j', (options: any, message) => {
  expect(() => defineAgent({ name: 'a', ...options })).toThrow(message);
});

describe('headers as a function', () => {
  test('share a session, and its tool list, only where they are the same', async () => {
    const listedFor = [];
    const onList = (_, __, request) => void listedFor.push(request.headers['x-key']);
    const source = await handWritten({ onList }, { headers: ({ context }) => ({ 'x-key': context.key }) });
    for (const [user, key] of ['1a', '2b', '3a']) await source.list({ context: { user, key } });
    expect(listedFor).toEqual(['a', 'b']);
  });

  test.each([
    ['nothing', () => undefined],
    ['a key that was not found', () => ({ authorization: undefined })],
    ['a key as a name', () => ({ 'Bearer canary': 'authorization' })],
    ['no answer', () => new Promise(() => {})],
  ])('send no request when the function gives %s', async (_, headers) => {
    const onList = jest.fn();
    const source = await handWritten({ onList }, { headers, listTimeout: 50 });
    await expect(source.list({ context: {} })).rejects.toThrow(/^(?!.*canary).*headers function threw/);
    expect(onList).not.toHaveBeenCalled();
  });

  test('do not go with a command', () => {
    expect(() => mcpServer({ name: 'a', command: 'x', headers: () => ({}) } as any)).toThrow('headers go with url');
  });
});
