import Anthropic, { APIError } from '@anthropic-ai/sdk';
import { classifyError, mayBeBilled } from '../../dist/activities/claude/classify-error';
import { fault, startFakeClaude } from '../../dist/testing/fake-claude';

let claude;
beforeAll(async () => (claude = await startFakeClaude({ script: [] })));
afterAll(() => claude.close());

/** The class of the error that the Anthropic SDK throws for this answer. */
async function classOf(answer, redact = (text) => text) {
  claude.play([answer]);
  const request = { model: 'claude-sonnet-5-6', max_tokens: 10, messages: [{ role: 'user', content: 'Go' }] };
  const reply = claude.client().messages.stream(request, { maxRetries: 0 }).finalMessage();
  await expect(reply).rejects.toBeDefined();
  return classifyError(await reply.catch((error) => error), redact);
}

const shouldRetry = (value) => ({ headers: { 'x-should-retry': String(value) } });

test.each([408, 409, 429, 500, 503, 529])('a %d passes, so it is retried', async (status) => {
  const reason = expect.stringContaining(String(status));
  expect(await classOf(fault.status(status))).toMatchObject({ type: 'transient', status, reason });
});

test.each([
  ['an error event', fault.errorEvent('Half')],
  ['a cut socket', fault.cut('Half')],
  ['a 400 that asks for it', fault.status(400, shouldRetry(true))],
])('%s is retried', async (_, answer) => {
  expect(await classOf(answer)).toMatchObject({ type: 'transient' });
});

test.each([
  ['a bad key', fault.status(401, { message: 'invalid key' }), 'invalid key'],
  ['no credit', fault.status(402), '402'],
  ['no permission', fault.status(403), '403'],
  ['an unknown model', fault.status(404, { message: 'model: misspelt' }), 'misspelt'],
  ['a spend cap', fault.status(429, { errorCode: 'enforced_spend_limit_reached' }), '429'],
  ['a 429 that forbids a retry', fault.status(429, shouldRetry(false)), '429'],
  ['a low balance', fault.status(400, { message: 'Your credit balance is too low.' }), 'credit balance'],
])('%s blocks the turn', async (_, answer, reason) => {
  expect(await classOf(answer)).toMatchObject({ type: 'blocked', reason: expect.stringContaining(reason) });
});

test('a 500 that forbids a retry fails the turn', async () => {
  expect(await classOf(fault.status(500, shouldRetry(false)))).toMatchObject({
    type: 'failed',
    problem: { code: 'unavailable', requestId: expect.stringMatching(/^req_/) },
  });
});

test.each([
  [400, 'No such effort level.'],
  [404, 'File not found.'],
])('a %d that says "%s" is the request’s fault', async (status, message) => {
  const requestId = expect.stringMatching(/^req_/);
  expect(await classOf(fault.status(status, { message }))).toMatchObject({ type: 'rejected', message, requestId });
});

test('a request that is too long says by how much, if the API does', async () => {
  const message = 'prompt is too long: 210000 tokens > 200000 maximum';
  expect(await classOf(fault.status(400, { message }))).toEqual({
    type: 'too_long',
    message,
    tokens: 210_000,
    contextWindow: 200_000,
  });
  expect(await classOf(fault.status(413))).toEqual({ type: 'too_long', message: expect.any(String) });
});

test.each([
  [{}, undefined],
  [{ 'retry-after': '3' }, 3000],
  [{ 'retry-after': '3', 'retry-after-ms': '250' }, 250],
  [{ 'retry-after': new Date(0).toUTCString() }, 0],
  [{ 'retry-after': 'soon' }, undefined],
])('the headers %j ask for a wait of %s ms', async (headers, retryAfterMs) => {
  expect(await classOf(fault.status(529, { headers }))).toMatchObject({ retryAfterMs });
});

test.each([400, 401, 500])('the words of a %d are redacted', async (status) => {
  const redact = (text) => text.replace('made-up-key', '[hidden]');
  const json = JSON.stringify(await classOf(fault.status(status, { message: 'Got made-up-key' }), redact));
  expect(json).toContain('Got [hidden]');
  expect(json).not.toContain('made-up-key');
});

test.each([
  [403, 'organization_media_urls_disabled', 'rejected'],
  [403, 'organization_url_fetch_disabled', 'rejected'],
  [400, 'media_download_failed', 'rejected'],
  [404, 'file_expired', 'rejected'],
  [400, 'storage_not_approved', 'blocked'],
  [400, 'cmek_key_network_blocked', 'blocked'],
  [400, 'cmek_not_approved', 'blocked'],
  [400, 'inference_geo_required', 'blocked'],
  [400, 'organization_on_hold', 'blocked'],
  [400, 'organization_not_enrolled_in_beta', 'blocked'],
  [400, 'unsupported_region', 'blocked'],
  [400, 'cmek_key_unreachable', 'transient'],
  [409, 'storage_not_ready', 'transient'],
  [429, 'ramp_limit_exceeded', 'transient'],
  [400, 'request_json_values_limit_exceeded', 'too_long'],
])('a %d with the code %s is %s', async (status, errorCode, type) => {
  expect(await classOf(fault.status(status, { errorCode }))).toMatchObject({ type });
});

test('Bedrock’s status in front of a message does not hide its path, and its 400 for a wrong model blocks', () => {
  const fromBedrock = (message) => classifyError(APIError.generate(400, { message }, undefined, new Headers()), String);
  expect(fromBedrock('messages.2.content.0: bad').message).toMatch(/^messages\.2/);
  expect(fromBedrock('The provided model identifier is invalid.').type).toBe('blocked');
});

test.each([
  ['a refused connection', {}, false, 5, false],
  ['a connection that is dropped after a minute', {}, false, 60_000, true],
  ['a time-out', { name: 'APIConnectionTimeoutError' }, false, 5, true],
  ['a gateway’s time-out', { status: 504 }, false, 5, true],
  ['a 200 that is no message', {}, true, 5, true],
  ['an overload, however slow', { status: 529, type: 'overloaded_error' }, true, 60_000, false],
])('whether %s may have been billed', (_, error, connected, elapsedMs, expected) => {
  expect(mayBeBilled(error, { connected, elapsedMs })).toBe(expected);
});

test('a connection that timed out before it was made was not billed, and a request that got no answer may be', async () => {
  const billed = async (fetch) => {
    const client = new Anthropic({ apiKey: 'made-up-key', baseURL: claude.url, fetch, maxRetries: 0, timeout: 50 });
    const request = { model: 'claude-sonnet-5-6', max_tokens: 10, messages: [] };
    const error = await client.messages.create(request).catch((thrown) => thrown);
    expect(error.name).toBe('APIConnectionTimeoutError');
    return mayBeBilled(error, { connected: false, elapsedMs: 10_000 });
  };
  const unreachable = () =>
    Promise.reject(new TypeError('fetch failed', { cause: new Error('Connect Timeout Error') }));
  const silent = (_, { signal }) => new Promise((_, reject) => (signal.onabort = () => reject(signal.reason)));
  expect([await billed(unreachable), await billed(silent)]).toEqual([false, true]);
});
