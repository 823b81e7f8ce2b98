import { APIUserAbortError } from '@anthropic-ai/sdk';
import { reply } from '../../../testing/fake-claude';
import {
  ask,
  askWithoutStream,
  call,
  claude,
  eventsOf,
  failure,
  open,
  params,
  search,
  searchResult,
  summary,
  text,
  textDeltas,
  until,
} from './support';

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

  test.each([
    ['{"keep": [1, 2', false],
    ['{"city": Oslo}', true],
    ['{"id": 1180591620717411303}', false],
  ])('stream the input %s as it is', async (inputJson, leaveOpen) => {
    claude.play([reply.calls([{ name: 'look', id: 'a', inputJson, leaveOpen }])]);
    const events = [];
    for await (const event of await claude.client().messages.create(params({ stream: true }))) events.push(event);
    expect(events[1].content_block).toEqual(call('a', { caller: { type: 'direct' } }));
    expect(events.map(({ delta }) => delta?.partial_json ?? '').join('')).toBe(inputJson);
    expect(events.some(({ type }) => type === 'content_block_stop')).toBe(!leaveOpen);
    expect(events.at(-2).delta.stop_reason).toBe('tool_use');
  });

  test.each([[''], [null], [[]]])('can call with the input %j', async (input) => {
    claude.play(() => reply.call('look', input));
    expect((await ask()).content[0].input).toEqual(input);
    expect((await askWithoutStream()).content[0].input).toEqual(input);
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
