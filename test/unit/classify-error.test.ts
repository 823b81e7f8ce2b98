import Anthropic, { APIConnectionError, APIError } from '@anthropic-ai/sdk';
import { classifyError, faultOfModel, mayBeBilled } from '../../dist/activities/claude/classify-error';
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

describe('a gateway’s error', () => {
  const errorOf = (status, error) => APIError.generate(status, { error }, undefined, new Headers());
  const wrapped = (raw) => ({ message: 'Provider returned error', metadata: { raw } });

  test.each([
    [400, { message: 'anthropic/claude-x is not a valid model ID' }],
    [400, { message: "400: {'error': 'Invalid model name passed in model=claude-x'}" }],
    [400, { message: "Model 'anthropic/claude-x' not found" }],
    [400, { message: 'The model `claude-x` does not exist or you do not have access to it.' }],
    [400, { message: 'Bad request', code: 'model_not_found' }],
    [400, { message: "gateway_model_not_served: The gateway serves no model named 'claude-x'." }],
    [401, { message: 'key not allowed to access model. This key can only access models=[]' }],
    [412, { message: 'Model claude-x is not allowed for this integration' }],
  ])('%d %j means that the model is gone', (status, error) => {
    const thrown = errorOf(status, error);
    expect([classifyError(thrown, String).type, faultOfModel(thrown)]).toEqual(['blocked', 'gone']);
  });

  test.each([
    [400, { message: 'Budget has been exceeded! Current cost: 26.075, Max budget: 0.25' }],
    [400, { message: 'ExceededBudget: End User=a over budget.' }],
    [429, { message: 'User: a, exceeded budget for model=claude-x', type: 'budget_exceeded' }],
    [429, { message: 'You exceeded your current quota', code: 'insufficient_quota' }],
    [429, { message: 'The request exceeds spending limit per-user-daily' }],
    [400, { message: 'Insufficient funds. Please add credits to your account.' }],
    [412, { message: 'Precondition failed' }],
    [400, wrapped('{"error":{"message":"Your credit balance is too low"}}')],
  ])('%d %j means that the money is spent', (status, error) => {
    const thrown = errorOf(status, error);
    expect([classifyError(thrown, String).type, faultOfModel(thrown)]).toEqual(['blocked', undefined]);
  });

  test.each([
    [
      400,
      { message: "This endpoint's maximum context length is 200000 tokens. However, you requested more." },
      200_000,
    ],
    [400, { message: 'litellm.ContextWindowExceededError: litellm.BadRequestError' }, undefined],
    [400, { message: 'Bad request', code: 'context_length_exceeded' }, undefined],
    [400, { message: 'prompt token count of 210000 exceeds the limit of 168000' }, undefined],
    [400, wrapped('{"error":{"message":"prompt is too long: 210000 tokens > 200000 maximum"}}'), 200_000],
    [500, { message: 'AnthropicException - prompt is too long: 210000 tokens > 200000 maximum' }, 200_000],
  ])('%d %j means that the prompt is too long', (status, error, contextWindow) => {
    expect(classifyError(errorOf(status, error), String)).toMatchObject({ type: 'too_long', contextWindow });
  });

  test.each([
    [429, 'Too many tokens, please wait before trying again.', 'transient'],
    [429, 'Quota exceeded for online_prediction_input_tokens_per_minute_per_base_model', 'transient'],
    [503, 'The model is not available right now.', 'transient'],
    [400, 'thinking.budget_tokens exceeded max_tokens', 'rejected'],
    [400, 'This model does not support assistant message prefill.', 'rejected'],
    [400, "Tool reference 'model' not found in available tools", 'rejected'],
    [400, "messages.1.content.0: unknown field 'budget_exceeded'", 'rejected'],
  ])('%d "%s" is none of those', (status, message, type) => {
    expect(classifyError(errorOf(status, { message }), String).type).toBe(type);
  });

  test.each([
    (said) => ({ detail: [{ msg: 'Field required', input: { content: said } }] }),
    (said) => ({ detail: [{ msg: 'Field required', input: { type: said, message: said } }] }),
    (said) => ({ error: { message: 'Bad request' }, request: { messages: [{ content: said }] } }),
    (said) => ({ error: { message: `Field required [type=missing, input_value='${said}']` } }),
    (said) => ({ error: wrapped(JSON.stringify({ detail: [{ msg: 'Field required', input: said }] })) }),
    (said) => ({ error: wrapped(JSON.stringify({ error: { message: `messages.0.content: unknown field ${said}` } })) }),
  ])('is not sorted by the words that it echoes, in form %#', (bodyOf) => {
    for (const said of ['we are over budget', 'context length exceeded', 'unknown model']) {
      const thrown = APIError.generate(422, bodyOf(said), undefined, new Headers());
      expect([classifyError(thrown, String).type, faultOfModel(thrown)]).toEqual(['rejected', undefined]);
    }
  });

  test.each([
    [{ detail: 'Budget exceeded' }],
    [{ error: 'Budget exceeded' }],
    [[{ error: { message: 'Budget exceeded' } }]],
    [{ errors: [{ msg: 'Budget exceeded' }] }],
    [undefined],
  ])('is read from the body %j', (body) => {
    const thrown = APIError.generate(400, body, body ? undefined : 'Budget exceeded', new Headers());
    expect(classifyError(thrown, String).type).toBe('blocked');
  });
});

test('credentials that cannot be had block the turn, with the cause’s code and none of its words', () => {
  const cause = Object.assign(new Error('Command failed: get-creds --token s3cret'), { code: 'invalid_grant' });
  const classOfFailure = (message) => classifyError(new APIConnectionError({ message, cause }), String);
  const forTheLog = expect.stringContaining('get-creds');
  expect(classOfFailure('Failed to acquire Google OAuth credentials: s3cret for credentials')).toEqual({
    type: 'blocked',
    reason: expect.stringMatching(/^(?!.*s3cret).*Google OAuth credentials.*invalid_grant/),
    forTheLog,
  });
  expect(classifyError(cause, String, false)).toEqual({
    type: 'blocked',
    reason: expect.stringMatching(/^(?!.*s3cret).*invalid_grant/),
    forTheLog,
  });
  expect(classOfFailure('Connection to credentials.example failed').type).toBe('transient');
});
