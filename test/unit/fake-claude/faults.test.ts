import Anthropic, { APIConnectionError, APIConnectionTimeoutError } from '@anthropic-ai/sdk';
import { fault } from '../../../testing/fake-claude';
import { ask, askWithoutStream, claude, failure, open, until } from './support';

describe('faults', () => {
  test.each([
    [429, 'rate_limit_error'],
    [529, 'overloaded_error'],
    [503, 'api_error'],
    [402, 'billing_error'],
  ])('status %d is a %s', async (status, type) => {
    claude.play([fault.status(status)]);
    expect(await failure(ask())).toMatchObject({ status, type, requestID: expect.stringMatching(/^req_/) });
    expect(claude.rejections).toEqual([]);
  });

  test('a status carries its message, code, details and headers', async () => {
    const errorCode = 'enforced_spend_limit_reached';
    claude.play([
      fault.status(429, { message: 'Spent.', errorCode, details: { cap: 5 }, headers: { 'retry-after': '7' } }),
    ]);
    const error = await failure(ask());
    expect(error).toMatchObject({ apiMessage: 'Spent.', errorCode, details: { cap: 5 } });
    expect(error.headers.get('retry-after')).toBe('7');
  });

  test.each([
    [
      'an error event',
      fault.errorEvent('Half an answer'),
      (error) => error.type === 'overloaded_error' && !error.status,
    ],
    ['a cut', fault.cut('Half an answer', { holdMs: 100 }), (error) => error instanceof APIConnectionError],
    ['an early end', fault.earlyEnd('Half an answer'), (error) => error.constructor === Anthropic.AnthropicError],
  ])('%s comes after the text, and is not blamed on the client', async (_, scripted, isExpected) => {
    claude.play([scripted]);
    let seen = '';
    const error = await failure(
      open()
        .on('text', (delta) => (seen += delta))
        .finalMessage(),
    );
    expect([seen, isExpected(error)]).toEqual(['Half an answer', true]);
    expect(claude.requests).toMatchObject([{ status: 200, aborted: false }]);
  });

  test('an interrupted stream starts with the given usage', async () => {
    const usage = { input_tokens: 1000, output_tokens: 7 };
    claude.play([fault.cut('Half', { usage, holdMs: 100 })]);
    const events = [];
    await failure(
      open()
        .on('streamEvent', (event) => events.push(structuredClone(event)))
        .finalMessage(),
    );
    expect(events[0].message.usage).toMatchObject(usage);
  });

  test('silence lasts until the client gives up', async () => {
    claude.play([fault.silence()]);
    expect(await failure(ask({}, { streamIdleTimeout: 100 }))).toBeInstanceOf(APIConnectionTimeoutError);
    await until(() => claude.requests[0].aborted);
    expect(claude.requests[0].status).toBe(200);
  });

  test.each([fault.silence('Well'), fault.earlyEnd('Well', { holdMs: 600_000 })])(
    'closing the server ends a hanging $kind',
    async (scripted) => {
      claude.play([scripted]);
      const stream = open();
      const failed = failure(stream.finalMessage());
      await stream.emitted('text');
      await claude.close();
      expect(await failed).toBeInstanceOf(APIConnectionError);
      expect(claude.requests[0].aborted).toBe(false);
    },
  );

  test('a web page is not a message', async () => {
    claude.play(() => fault.notAMessage());
    expect(await askWithoutStream()).toMatch(/^<!doctype html>/);
    expect(await failure(ask())).toBeInstanceOf(Anthropic.AnthropicError);
  });

  test('a truncated call resolves with plausible input', async () => {
    claude.play([fault.truncatedCall('refund', '{"order": "7", "note": "only if')]);
    const { stop_reason, content } = await ask();
    expect([stop_reason, content[0].name, content[0].input]).toEqual(['max_tokens', 'refund', { order: '7' }]);
  });

  test('raw events are sent as they are', async () => {
    claude.play([fault.raw('event: error\ndata: {"type":"error","error":{"type":"odd_error","message":"Odd."}}\n\n')]);
    expect(await failure(ask())).toMatchObject({ type: 'odd_error' });
  });

  test.each([fault.errorEvent('Half'), fault.cut('Half'), fault.earlyEnd('Half')])(
    '$kind also fails a request without a stream',
    async (scripted) => {
      claude.play([scripted]);
      await expect(askWithoutStream()).rejects.toThrow();
      expect(claude.requests[0].status).toBe(scripted.kind === 'errorEvent' ? 529 : 200);
    },
  );
});
