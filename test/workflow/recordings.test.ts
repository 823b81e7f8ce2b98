// Real Claude traffic, from the test data of pydantic/pydantic-ai and anthropics/anthropic-sdk-python
// (both MIT). It is not part of this repository.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineTool, ToolError } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import { answer, setUp, untilStatus } from '../support';

const FOLDER = process.env.RECORDINGS_DIR ?? join(__dirname, '../../../shared/recordings');
const present = existsSync(FOLDER);
if (!present) console.warn('Skipping the tests on recorded traffic: set RECORDINGS_DIR to a folder of recordings.');

const played = new Set();
const blocksOf = (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content);

function scripted({ status, json, sse }) {
  if (status !== 200)
    return fault.status(status, { type: json.error.type, message: json.error.message, details: json.error.details });
  if (sse) return fault.raw(sse);
  const { content, stop_reason, usage, model, ...message } = json;
  return reply.blocks(content, { stopReason: stop_reason, usage, model, message });
}

/** An agent with the recording's tools, which give the results that its follow-up request holds. */
async function play(name, { after = [] as any[], ...options } = {}) {
  played.add(`${name}.json`);
  const { exchanges } = JSON.parse(readFileSync(join(FOLDER, `${name}.json`), 'utf8'));
  const { messages = [], tools = [] } = exchanges.at(-1).request ?? {};
  const results = messages.flatMap(({ content }) => blocksOf(content));
  const run = (_input, { callId }) => {
    const { content = 'Not recorded', is_error } = results.find((block) => block.tool_use_id === callId) ?? {};
    if (is_error) throw new ToolError(content);
    return content;
  };
  const staged = await setUp({
    tools: tools.map((tool) => (tool.input_schema ? defineTool({ ...tool, run }) : tool)),
    script: [...exchanges.map(scripted), ...after],
    ...options,
  });
  return { ...staged, exchanges, first: messages[0]?.content ?? 'Go' };
}

/**
 * Takes out what the recording clients spell in their own ways: `is_error: false`, and fields that
 * are null, which they drop and we return as they came.
 */
function plain(value) {
  return JSON.parse(
    JSON.stringify(value, (key, item) =>
      item === null || key === 'cache_control' || (key === 'is_error' && !item) ? undefined : item,
    ),
  );
}

(present ? describe : describe.skip)('recorded traffic', () => {
  test.each(['call-stream', 'error-result', 'image-result', 'parallel-calls', 'thinking-then-call', 'pause-turn'])(
    '%s: our follow-up request holds the recorded one’s messages',
    async (name) => {
      const { run, first, claude, exchanges } = await play(name);
      expect(await run(first)).toMatchObject({ stopReason: 'end_turn', steps: 2, text: expect.stringMatching(/\w/) });
      expect(plain(claude.requests[1].body.messages)).toEqual(plain(exchanges[1].request.messages));
    },
  );

  test('programmatic-call: the container goes along, and so does each call’s caller', async () => {
    const { run, first, claude, exchanges } = await play('programmatic-call', { after: ['The recording ends here.'] });
    await run(first);
    const { messages, container } = claude.requests[1].body;
    expect(plain(messages)).toEqual(plain(exchanges[1].request.messages));
    expect(container).toBe(exchanges[1].request.container);
  });

  test('cache-usage: a second turn matches, and usage is the sum of both', async () => {
    const { chat, first, claude, exchanges } = await play('cache-usage');
    await answer(chat, first);
    await answer(chat, exchanges[1].request.messages[2].content);
    expect(plain(claude.requests[1].body.messages)).toEqual(plain(exchanges[1].request.messages));
    const [usage] = Object.values((await chat.state()).usage);
    expect(usage.cache_read_input_tokens).toBeGreaterThan(0);
    for (const [kind, count] of Object.entries(usage)) {
      expect(count).toBe(exchanges[0].json.usage[kind] + exchanges[1].json.usage[kind]);
    }
  });

  test('compaction: we leave out the message before the block, which the API would ignore', async () => {
    const { chat, first, claude, exchanges } = await play('compaction');
    await answer(chat, first);
    await answer(chat, exchanges[1].request.messages[2].content);
    expect(plain(claude.requests[1].body.messages)).toEqual(plain(exchanges[1].request.messages.slice(1)));
  });

  test('error-400-orphan-result: we send the call that the recorded client forgot', async () => {
    const { run, first, claude, exchanges } = await play('error-400-orphan-result');
    claude.play([scripted(exchanges[0]), 'Done']);
    await run(first);
    const [question, results] = exchanges[1].request.messages;
    const call = { role: 'assistant', content: exchanges[0].json.content };
    expect(plain(claude.requests[1].body.messages)).toEqual(plain([question, call, results]));
  });

  test('error-400-effort fails the turn with the API’s words', async () => {
    const { run, exchanges } = await play('error-400-effort');
    await expect(run()).rejects.toThrow(exchanges[0].json.error.message);
  });

  test('error-404-model blocks the turn', async () => {
    const { chat, exchanges } = await play('error-404-model');
    await chat.send('Go');
    expect((await untilStatus(chat, 'blocked')).blocked.reason).toContain(exchanges[0].json.error.message);
  });

  test('max-tokens-in-call-stream is dropped, and asked for again with more room', async () => {
    const { run, claude } = await play('max-tokens-in-call-stream', { after: ['Done'] });
    await run();
    expect(claude.requests[1].body).toEqual({ ...claude.requests[0].body, max_tokens: 128_000 });
  });

  test('stop-sequence ends the turn', async () => {
    const { run, exchanges } = await play('stop-sequence');
    expect(await run()).toMatchObject({ stopReason: 'stop_sequence', text: exchanges[0].json.content[0].text });
  });

  test('thinking-stream goes back with its signature', async () => {
    const { chat, claude, exchanges } = await play('thinking-stream', { after: ['Done'] });
    await answer(chat, 'Go');
    await answer(chat, 'Go on');
    const [, signature] = /"signature_delta",\s*"signature":\s*"([^"]+)"/.exec(exchanges[0].sse);
    expect(claude.requests[1].body.messages[1].content).toMatchObject([
      { type: 'thinking', signature },
      { type: 'text' },
    ]);
  });

  test('whitespace-text-block goes back without that block, which the API refuses in a request', async () => {
    const { chat, claude, exchanges } = await play('whitespace-text-block', { after: ['Done'] });
    await answer(chat, 'Go');
    await answer(chat, 'Go on');
    expect(plain(claude.requests[1].body.messages[1].content)).toEqual(plain(exchanges[0].json.content.slice(1)));
  });

  test('none is left unplayed', () => {
    expect(readdirSync(FOLDER).filter((name) => name.endsWith('.json') && !played.has(name))).toEqual([]);
  });
});
