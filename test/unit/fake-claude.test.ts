import { existsSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import Anthropic, { APIConnectionError, APIConnectionTimeoutError, APIUserAbortError } from '@anthropic-ai/sdk';
import { fault, reply, startFakeClaude, type FakeClaude } from '../../testing/fake-claude';

let claude: FakeClaude;
beforeEach(async () => {
  claude = await startFakeClaude({ script: () => 'ok' });
});
afterEach(() => claude.close());

const restart = async (options) => {
  await claude.close();
  claude = await startFakeClaude({ script: () => 'ok', ...options });
};

const user = (...content) => ({ role: 'user', content });
const assistant = (...content) => ({ role: 'assistant', content });
const text = (value, more = {}) => ({ type: 'text', text: value, ...more });
const call = (id, more = {}) => ({ type: 'tool_use', id, name: 'look', input: {}, ...more });
const result = (id, more = {}) => ({ type: 'tool_result', tool_use_id: id, content: 'found', ...more });
const tool = (more = {}) => ({ name: 'look', input_schema: { type: 'object' }, ...more });
const closed = (properties = {}, more = {}) => ({ type: 'object', properties, additionalProperties: false, ...more });
const strict = (schema) => ({ tools: [tool({ strict: true, input_schema: schema })] });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const hello = user(text('Hello'));
const marker = { cache_control: { type: 'ephemeral' } };
const search = { type: 'server_tool_use', id: 'srv_1', name: 'web_search', input: { query: 'tides' } };
const searchResult = { type: 'web_search_tool_result', tool_use_id: 'srv_1', content: [] };
const summary = { type: 'compaction', content: 'So far, greetings.', encrypted_content: 'opaque' };
const fromCode = { caller: { type: 'code_execution_20260120', tool_id: 'srv_1' } };

const file = (type, media_type, bytes) => ({
  type,
  source: { type: 'base64', media_type, data: bytes.toString('base64') },
});
const png = (width = 1, height = 1, length = 33) => {
  const bytes = Buffer.alloc(length);
  bytes.write('89504e470d0a1a0a0000000d49484452', 'hex');
  bytes.writeUInt32BE(width, 16);
  bytes.writeUInt32BE(height, 20);
  return file('image', 'image/png', bytes);
};
const gif = (height) =>
  file('image', 'image/gif', Buffer.from([...Buffer.from('GIF89a'), 1, 0, height & 255, height >> 8]));
const pdf = (body = '%PDF-1.7') => file('document', 'application/pdf', Buffer.from(body));

const talk = (...messages) => ({ messages });
const answer = (more, callFields = {}) => talk(hello, assistant(call('a', callFields)), user(result('a', more)));
const params = (fields = {}) => ({ model: 'claude-sonnet-5-6', max_tokens: 2000, messages: [hello], ...fields });
const open = (fields = {}, options = {}) =>
  claude.client().beta.messages.stream(params(fields), { maxRetries: 0, ...options });
const ask = (fields = {}, options = {}) => open(fields, options).finalMessage();
const askWithoutStream = () => claude.client().beta.messages.create(params(), { maxRetries: 0 });
const failure = (promise) =>
  promise.then(
    () => Promise.reject(new Error('The request succeeded.')),
    (error) => error,
  );
const until = async (condition) => {
  while (!condition()) await sleep(5);
};

async function eventsOf(scripted) {
  claude.play([scripted]);
  const events = [];
  await open()
    .on('streamEvent', (event) => events.push(structuredClone(event)))
    .finalMessage();
  return events;
}
const textDeltas = (events) =>
  events.filter(({ delta }) => delta?.type === 'text_delta').map(({ delta }) => delta.text);

describe('replies', () => {
  test('stream in the order of the real API, with a ping', async () => {
    const response = await claude
      .client()
      .messages.create(params({ stream: true }))
      .asResponse();
    expect((await response.text()).match(/(?<=^event: ).*/gm)).toEqual([
      'message_start',
      'ping',
      'content_block_start',
      'content_block_delta',
      'content_block_stop',
      'message_delta',
      'message_stop',
    ]);
  });

  test('put thinking and text before calls, and give each call its own id', async () => {
    const scripted = reply.calls(
      [
        { name: 'look', input: { at: 'a "quoted" 🌊' } },
        { name: 'list', input: {}, id: 'mine' },
      ],
      { thinking: 'Hmm.', text: 'Looking.' },
    );
    claude.play(JSON.parse(JSON.stringify([scripted, scripted])));
    const [first, second] = [await ask(), await ask()];
    expect(first.stop_reason).toBe('tool_use');
    expect(first.content).toMatchObject([
      { type: 'thinking', thinking: 'Hmm.' },
      text('Looking.'),
      { type: 'tool_use', name: 'look', input: { at: 'a "quoted" 🌊' } },
      { type: 'tool_use', name: 'list', id: 'mine' },
    ]);
    expect(first.content[3].input).toEqual({});
    expect(first.content[2].id).not.toBe(second.content[2].id);
  });

  test.each([
    ['a stream', ask],
    ['JSON', askWithoutStream],
  ])('carry any block and message field as %s', async (_, send) => {
    const content = [
      summary,
      { type: 'thinking', thinking: '', signature: 'theirs' },
      text(''),
      text('Cited.', { citations: [{ type: 'char_location', cited_text: 'x' }] }),
      search,
      searchResult,
      { type: 'hologram', depth: 3 },
    ];
    const message = {
      container: { id: 'box' },
      stop_sequence: 'END',
      stop_details: { type: 'x' },
      context_management: { applied_edits: [] },
      novel: 1,
    };
    claude.play([
      reply.blocks(content, { message, model: 'claude-other', usage: { input_tokens: 7, output_tokens: 9 } }),
    ]);
    const received = await send();
    expect(received.content).toEqual(content);
    expect(received).toMatchObject({
      ...message,
      model: 'claude-other',
      stop_reason: 'end_turn',
      usage: { input_tokens: 7, output_tokens: 9 },
    });
  });

  test.each(['pause_turn', 'brand_new', null])('can stop with %s', async (stopReason) => {
    claude.play([reply.call('look', {}, { stopReason })]);
    expect((await ask()).stop_reason).toBe(stopReason);
  });

  test('come in at most 20 deltas, unless a size is given, and never split a character', async () => {
    expect(textDeltas(await eventsOf('x'.repeat(1_000_001)))).toHaveLength(20);
    expect(textDeltas(await eventsOf(reply.text('a🌊bcd', { chunkChars: 2 })))).toEqual(['a🌊', 'bc', 'd']);
  });

  test('wait between deltas, and note a client that hangs up', async () => {
    claude.play([reply.text('one two', { chunkChars: 3, chunkDelayMs: 600_000 })]);
    const stream = open();
    const seen = [];
    stream.on('text', (delta) => (seen.push(delta), stream.abort()));
    expect(await failure(stream.finalMessage())).toBeInstanceOf(APIUserAbortError);
    await until(() => claude.requests[0].aborted);
    expect(seen).toEqual(['one']);
  });

  test('send nothing during a delay', async () => {
    claude.play([reply.text('late', { delayMs: 600_000 })]);
    const stream = open();
    await until(() => claude.requests.length > 0);
    stream.abort();
    await failure(stream.finalMessage());
    await until(() => claude.requests[0].aborted);
    expect(claude.requests[0].status).toBeUndefined();
  });
});

describe('scripts', () => {
  test('are not used up by a rejected request, and say when they run out', async () => {
    claude.play(['only']);
    await failure(ask({ top_k: 1 }));
    expect((await ask()).content).toEqual([text('only')]);
    expect(await failure(ask())).toMatchObject({ status: 400, message: expect.stringContaining('ran out') });
    expect(claude.requests.map(({ status }) => status)).toEqual([400, 200, 400]);
    expect(claude.rejections).toEqual([expect.stringContaining('top_k')]);
  });

  test('can be a function of the request', async () => {
    claude.play(async ({ model }) => `I am ${model}`);
    expect((await ask()).content).toEqual([text('I am claude-sonnet-5-6')]);
  });

  test.each([
    ['throws', () => Promise.reject(new Error('no such case')), 'no such case'],
    ['returns nothing', () => undefined, 'must give a string'],
  ])('give a 400 when the function %s', async (_, script, message) => {
    claude.play(script);
    expect(await failure(ask())).toMatchObject({ status: 400, message: expect.stringContaining(message) });
  });
});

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

describe('rules', () => {
  const budget = { model: 'claude-haiku-4-5', thinking: { type: 'enabled', budget_tokens: 1024 } };

  test.each([
    ['a call without a result', talk(hello, assistant(call('a'), call('b')), user(result('a'))), /^messages\.1: .* b$/],
    ['a call at the end', talk(hello, assistant(search, call('a'))), /^messages\.1: .*no tool_result/],
    [
      'a system message between call and result',
      talk(hello, assistant(call('a')), { role: 'system', content: 'Hi' }, user(result('a'))),
      /^messages\.1: /,
    ],
    [
      'an orphan result, by its merged position',
      talk(hello, user(result('a'))),
      /^messages\.0\.content\.1: .*no unanswered/,
    ],
    [
      'two results for a call',
      talk(hello, assistant(call('a')), user(result('a'), result('a'))),
      /^messages\.2\.content\.1: /,
    ],
    [
      'text before a result',
      talk(hello, assistant(call('a')), hello, user(result('a'))),
      /^messages\.2\.content\.1: .*before/,
    ],
    [
      'a repeated call id',
      talk(...answer().messages, assistant(call('a')), user(result('a'))),
      /^messages\.3\.content\.0: .*unique/,
    ],
    ['an illegal call id', talk(hello, assistant(call('a.b')), user(result('a.b'))), /^messages\.1\.content\.0\.id: /],
    ['call input that is no object', answer({}, { input: [] }), /\.input: /],
    ['a call from the user', talk(user(call('a'))), /only an assistant/],
    ['a result from the assistant', talk(hello, assistant(result('a')), hello), /only a user/],
    ['a result without its toolset', answer({}, { toolset_name: 'browser' }), /toolset_name/],
    ['an empty error result', answer({ is_error: true, content: '' }), /cannot be empty/],
    ['an image in an error result', answer({ is_error: true, content: [png()] }), /only text/],
    ['a result with both status and is_error', answer({ is_error: true, status: 'failed' }), /not both/],
    ['a result that is a bare object', answer({ content: { a: 1 } }), /content: must be a string/],
    ['empty text', talk(hello, assistant(text('')), hello), /^messages\.1\.content\.0: .*non-whitespace/],
    ['a whitespace message', talk({ role: 'user', content: ' \n' }), /non-whitespace/],
    ['whitespace text in a result', answer({ content: [text(' ')] }), /^messages\.2\.content\.0\.content\.0: /],
    ['whitespace in the system prompt', { system: [text(' ')] }, /^system\.0: /],
    ['an empty message', talk(hello, assistant(), hello), /^messages\.1: .*non-empty/],
    ['no messages', talk(), /at least one/],
    ['too many messages', { messages: times(100_001, () => hello) }, /at most 100000/],
    ['an unknown role', talk({ role: 'tool', content: 'Hi' }), /^messages\.0\.role: /],
    ['a block without a type', talk(user('Hi')), /^messages\.0\.content\.0: /],
    ['a field of the wrong shape', talk(user({ type: 'image' })), /malformed/],
    ['a lone surrogate', answer({ content: '🌊'.slice(0, 1) }), /surrogate/],
    ['a first message from the assistant', talk(assistant(text('Hi')), hello), /^messages\.0: .*first/],
    ['prefill', talk(hello, assistant(text('Well'))), /prefill/],
    [
      'prefill with resumption but no token',
      { ...talk(hello, assistant(text('Well'))), resumption: { type: 'enabled' } },
      /prefill/,
    ],
    ['user text after an open server call', talk(hello, assistant(search), hello), /^messages\.1: .*srv_1/],
    [
      'text beside results after an open server call',
      talk(hello, assistant(search, call('a')), user(result('a'), text('Hi'))),
      /srv_1/,
    ],
    ['a programmatic result without the container', answer({}, fromCode), /^container: /],
    ['an image in a programmatic result', { ...answer({ content: [png()] }, fromCode), container: 'box' }, /only text/],
    ['temperature', { temperature: 0 }, /^temperature: /],
    ['top_p', { top_p: 1 }, /^top_p: /],
    ['top_k', { top_k: 1 }, /^top_k: /],
    ['no max_tokens', { max_tokens: undefined }, /^max_tokens: /],
    ['a document from the assistant', talk(hello, assistant(pdf()), hello), /document/],
    ['citations on user text', talk(user(text('Hi', { citations: [{}] }))), /citations/],
    ['a thinking budget that leaves no room', { ...budget, max_tokens: 1024 }, /budget_tokens/],
    [
      'five cache breakpoints',
      {
        ...answer({ content: [text('a', marker)], ...marker }),
        ...marker,
        system: [text('a', marker)],
        tools: [tool(marker)],
      },
      /found 5/,
    ],
    ['a repeated tool name', { tools: [tool(), tool()] }, /^tools\.1\.name: .*unique/],
    ['a dot in a tool name', { tools: [tool({ name: 'a.b' })] }, /^tools\.0\.name: /],
    ['a long tool name', { tools: [tool({ name: 'a'.repeat(65) })] }, /^tools\.0\.name: /],
    ['a schema that is no object', { tools: [tool({ input_schema: { type: 'string' } })] }, /input_schema\.type/],
    ['a union at the root of a schema', { tools: [tool({ input_schema: { type: 'object', anyOf: [] } })] }, /anyOf/],
    [
      '21 strict tools',
      { tools: times(21, (n) => tool({ name: `t${n}`, strict: true, input_schema: closed() })) },
      /^tools\.20: /,
    ],
    [
      'an open object in a strict schema',
      strict(closed({ a: { type: 'object' } })),
      /properties\.a: .*additionalProperties/,
    ],
    ['bounds in a strict schema', strict(closed({ a: { type: 'array', items: { minimum: 1 } } })), /minimum/],
    [
      'a recursive strict schema',
      strict(closed({}, { $defs: { node: closed({ next: { $ref: '#/$defs/node' } }) } })),
      /recursive/,
    ],
    ['an unknown keyword in a strict schema', strict(closed({}, { nullable: true })), /nullable/],
    [
      'bounds in an output format',
      { output_config: { format: { type: 'json_schema', schema: closed({ a: { maxLength: 1 } }) } } },
      /maxLength/,
    ],
    ['a forced tool on a model that rejects it', { tools: [tool()], tool_choice: { type: 'any' } }, /^tool_choice: /],
    ['a forced tool with a thinking budget', { ...budget, tools: [tool()], tool_choice: { type: 'any' } }, /budget/],
    [
      'a forced tool that does not exist',
      { model: 'claude-opus-4-8', tool_choice: { type: 'tool', name: 'x' } },
      /no tool is named/,
    ],
    ['an unsupported image type', talk(user(file('image', 'image/bmp', Buffer.from('BM')))), /media_type/],
    ['an image over 10 MB', talk(user(png(1, 1, 8_000_000))), /10 MB/],
    ['601 images', talk(user(...times(601, () => png()))), /at most 600/],
    [
      '101 images on a small model',
      { ...talk(user(...times(101, () => png()))), model: 'claude-haiku-4-5' },
      /at most 100/,
    ],
  ])('reject %s', async (_, fields, message) => {
    const error = await failure(ask(fields));
    expect(error).toMatchObject({
      status: 400,
      type: 'invalid_request_error',
      apiMessage: expect.stringMatching(message),
    });
    expect(claude.rejections).toEqual([error.apiMessage]);
  });

  test.each([
    [
      'results spread over messages, in any order, then text',
      talk(hello, assistant(call('a')), assistant(call('b')), user(result('b')), user(result('a')), hello),
    ],
    ['an empty result', answer({ content: '' })],
    [
      'later results for a running call',
      talk(...answer({ status: 'running' }).messages, assistant(text('Waiting')), user(result('a'))),
    ],
    ['a paused turn', talk(hello, assistant(search))],
    [
      'a server call finished in the next reply',
      talk(hello, assistant(search, call('a')), user(result('a')), assistant(searchResult), hello),
    ],
    ['a programmatic result with the container', { ...answer({}, fromCode), container: 'box' }],
    ['an old programmatic result without it', talk(...answer({}, fromCode).messages, assistant(text('Done')), hello)],
    ['a summary alone', talk(assistant(summary))],
    ['a resumed reply', { ...talk(hello, assistant(text('Well'))), resumption: { type: 'enabled', token: 't' } }],
    ['unknown blocks and whole emoji', talk(hello, assistant({ type: 'hologram' }), user(text('🌊')))],
    ['server tools', { tools: [{ type: 'web_search_20250305', name: 'web_search' }] }],
    ['bounds in a schema that is not strict', { tools: [tool({ input_schema: closed({ a: { minimum: 1 } }) })] }],
    [
      'a strict schema with shared parts and keywords as names',
      strict(closed({ minimum: { $ref: '#/$defs/a' }, b: { $ref: '#/$defs/a' } }, { $defs: { a: closed() } })),
    ],
    [
      'a forced tool on an older model',
      { model: 'claude-opus-4-8', tools: [tool()], tool_choice: { type: 'tool', name: 'look' } },
    ],
    ['four cache breakpoints', { ...answer(marker), ...marker, system: [text('a', marker)], tools: [tool(marker)] }],
    [
      'sound files',
      talk(
        user(
          png(8000),
          gif(8000),
          pdf(),
          file('image', 'image/jpeg', Buffer.from('ffd8ffe0', 'hex')),
          file('image', 'image/webp', Buffer.from('RIFF1234WEBP')),
        ),
      ),
    ],
  ])('accept %s', async (_, fields) => {
    expect((await ask(fields)).content).toEqual([text('ok')]);
  });

  test('list corrupt files by their position as sent', async () => {
    const mislabelled = file('image', 'image/png', Buffer.from('GIF89a'));
    const error = await failure(
      ask(
        talk(
          hello,
          user(png(), pdf('<html>')),
          assistant(call('a')),
          user(result('a', { content: [png(), mislabelled] })),
        ),
      ),
    );
    expect(error.details).toEqual({
      error_code: 'media_processing_failed',
      paths: ['messages.1.content.1', 'messages.3.content.0.content.1'],
    });
  });

  test.each([
    [8000, [png(1, 8001), png(), gif(8001)]],
    [2000, [png(2001), png(2000), gif(2001), ...times(18, () => png())]],
  ])('list images with a side over %d pixels', async (limit, images) => {
    expect((await failure(ask(talk(user(...images))))).details).toEqual({
      error_code: 'image_dimensions_too_large',
      max_side_length_pixels: limit,
      paths: ['messages.0.content.0', 'messages.0.content.2'],
    });
  });

  test('leave a URL source unfetched', async () => {
    await ask(talk(user({ type: 'image', source: { type: 'url', url: `${claude.url}/cat.png` } })));
    expect(claude.requests).toHaveLength(1);
  });

  test('reject a prompt past the context window, not counting what a summary replaced', async () => {
    await restart({ contextWindow: 1000 });
    const long = user(text('x'.repeat(4400)));
    expect((await failure(ask(talk(long)))).apiMessage).toBe('prompt is too long: 1101 tokens > 1000 maximum');
    expect((await ask(talk(long, assistant(summary), hello))).stop_reason).toBe('end_turn');
  });

  test('reject an unknown model, an unknown route and a body over 32 MB', async () => {
    expect(await failure(ask({ model: 'sonnet' }))).toMatchObject({ status: 404, type: 'not_found_error' });
    expect(await failure(claude.client().models.list())).toMatchObject({ status: 404 });
    expect(await failure(ask({ system: 'x'.repeat(32 * 1024 * 1024) }))).toMatchObject({
      status: 413,
      type: 'request_too_large',
    });
  });

  test('take the key in either header, and no other key', async () => {
    const withKey = (key) => ({ headers: { authorization: null, 'x-api-key': key } });
    expect((await ask({}, withKey(claude.apiKey))).stop_reason).toBe('end_turn');
    expect(await failure(ask({}, withKey('other')))).toMatchObject({ status: 401, type: 'authentication_error' });
    expect(await failure(ask({}, { headers: { authorization: 'Bearer other' } }))).toMatchObject({ status: 401 });
  });
});

describe('signed thinking', () => {
  const setup = { system: 'Be brief.', tools: [tool()] };
  const think = async (scripted, ...messages) => {
    claude.play([scripted, 'ok', 'ok']);
    return assistant(...(await ask({ ...setup, messages })).content);
  };
  let first, second;
  const history = () => [hello, first, user(result('a')), second, hello];
  beforeEach(async () => {
    first = await think(reply.blocks([call('a')], { thinking: 'First.' }), hello);
    second = await think(reply.text('Done.', { thinking: '' }), hello, first, user(result('a')));
  });

  test.each([
    ['the system prompt', () => ({ system: 'Be kind.' }), 1],
    ['a tool', () => ({ tools: [tool({ description: 'New.' })] }), 1],
    ['an earlier result', () => talk(...history().with(2, user(result('a', { content: 'cut' })))), 3],
    ['its text', () => talk(...history().with(3, assistant({ ...second.content[0], thinking: 'Other.' }))), 3],
    ['earlier thinking', () => talk(...history().with(1, assistant(call('a')))), 3],
  ])('is rejected after a change to %s', async (_, change, index) => {
    const { apiMessage } = await failure(ask({ ...setup, messages: history(), ...change() }));
    expect(apiMessage).toMatch(new RegExp(`^messages\\.${index}\\.content\\.0: .*bound to a different conversation`));
  });

  test('survives cache markers and other spellings of the same prefix', async () => {
    const messages = history()
      .with(0, { role: 'user', content: 'Hello' })
      .with(2, user(result('a', { content: [text('found', marker)] })));
    expect((await ask({ system: [text('Be brief.', marker)], tools: [tool(marker)], messages })).stop_reason).toBe(
      'end_turn',
    );
  });

  test('survives a paused turn', async () => {
    const paused = await think(reply.blocks([search], { thinking: 'Search.' }), ...history());
    const resumed = await think(reply.blocks([searchResult], { thinking: 'Found.' }), ...history(), paused);
    expect((await ask({ ...setup, messages: [...history(), paused, resumed, hello] })).stop_reason).toBe('end_turn');
  });

  test('survives the deletion of what a summary replaced', async () => {
    const compacted = await think(reply.blocks([summary, text('On.')]), ...history());
    const later = await think(reply.text('Yes.', { thinking: 'Later.' }), ...history(), compacted, hello);
    expect((await ask({ ...setup, messages: [compacted, hello, later, hello] })).stop_reason).toBe('end_turn');
  });

  test('is dropped on request, with a report', async () => {
    const thinking = { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'drop_block' } };
    const { input_transformations } = await ask({ messages: history(), thinking });
    expect(input_transformations.map(({ path }) => path)).toEqual(['messages.1.content.0', 'messages.3.content.0']);
  });

  test('from elsewhere passes unchecked', async () => {
    const foreign = assistant({ type: 'thinking', thinking: 'Theirs.', signature: 'Zm9yZWlnbg==' });
    expect((await ask(talk(hello, foreign, hello))).stop_reason).toBe('end_turn');
  });
});

describe('usage', () => {
  const long = user(text('x'.repeat(4000)));

  test('is four characters a token, and flat for files', async () => {
    claude.play(() => 'y'.repeat(400));
    expect((await ask(talk(long))).usage).toMatchObject({
      input_tokens: 1001,
      output_tokens: 101,
      cache_creation_input_tokens: 0,
    });
    expect((await ask(talk(user(png(1, 1, 500_000), pdf())))).usage.input_tokens).toBe(3200);
  });

  test('reads from the cache what the previous request sent', async () => {
    expect((await ask({ ...talk(long), ...marker })).usage).toMatchObject({
      input_tokens: 3,
      cache_creation_input_tokens: 998,
      cache_read_input_tokens: 0,
    });
    expect((await ask({ ...talk(long, assistant(text('Fine')), long), ...marker })).usage).toMatchObject({
      input_tokens: 3,
      cache_creation_input_tokens: 1000,
      cache_read_input_tokens: 1001,
    });
  });
});

describe('the server', () => {
  test('records what it was sent', async () => {
    await ask({ betas: ['some-beta'] });
    expect(claude.requests).toEqual([
      {
        body: params({ stream: true }),
        headers: expect.objectContaining({ 'anthropic-beta': 'some-beta' }),
        status: 200,
        aborted: false,
        receivedAt: expect.any(Number),
      },
    ]);
  });

  test('keeps rejections but no bodies when recording is off', async () => {
    await restart({ record: false });
    await ask();
    await failure(ask({ top_k: 1 }));
    expect(claude.requests.map(({ status, body }) => [status, body.messages])).toEqual([
      [200, []],
      [400, []],
    ]);
    expect(claude.rejections).toHaveLength(1);
  });

  test('takes a given port, and fails if it is busy', async () => {
    const { url } = claude;
    const port = Number(new URL(url).port);
    await expect(startFakeClaude({ port })).rejects.toMatchObject({ code: 'EADDRINUSE' });
    await restart({ port });
    expect(claude.url).toBe(url);
  });

  test('gives a client that ignores the environment, as do its copies', async () => {
    const env = jest.replaceProperty(process, 'env', {
      ANTHROPIC_CUSTOM_HEADERS: 'x-leak: yes',
      ANTHROPIC_AUTH_TOKEN: 'made-up',
    });
    try {
      await claude.client().withOptions({ maxRetries: 0 }).messages.create(params());
      expect(process.env.ANTHROPIC_CUSTOM_HEADERS).toBe('x-leak: yes');
    } finally {
      env.restore();
    }
    expect(claude.requests[0].headers).not.toHaveProperty('x-leak');
  });

  test('gives child processes no Claude settings but its own', async () => {
    const env = claude.env({ PATH: '/bin', ANTHROPIC_PROFILE: 'work', CLAUDECODE: '1', ANTHROPIC_API_KEY: 'made-up' });
    expect(env).toEqual({
      PATH: '/bin',
      ANTHROPIC_BASE_URL: claude.url,
      ANTHROPIC_API_KEY: claude.apiKey,
      ANTHROPIC_CONFIG_DIR: expect.any(String),
    });
    expect(readdirSync(env.ANTHROPIC_CONFIG_DIR)).toEqual([]);
    await claude.close();
    expect(existsSync(env.ANTHROPIC_CONFIG_DIR)).toBe(false);
  });
});
