// No content leaves a conversation unable to answer its next message.
import Anthropic from '@anthropic-ai/sdk';
import { defineAgent } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import fc from 'fast-check';
import { answer, collect, newId, isSummary, setUp, stage, tool, untilStatus } from '../support';
import { IMAGE, oddImport, oddReply, oddResult, SOURCE, sourceCitation } from '../fixtures/odd-content';

const sentLast = (claude) => JSON.stringify(claude.requests.at(-1).body.messages);
const user = (content) => ({ role: 'user', content });
const assistant = (content) => ({ role: 'assistant', content });

test('after odd replies, results and imports, a plain message is always answered', async () => {
  let result;
  const { agents, claude } = await setUp({ tools: [tool('odd', () => result)], limits: { maxSteps: 3 } });
  let repairs = 0;
  const property = fc.asyncProperty(
    oddImport,
    fc.array(oddReply, { minLength: 1, maxLength: 2 }),
    oddResult,
    async (messages, replies, returned) => {
      result = returned;
      const left = [...replies];
      claude.play(() => left.shift() ?? 'Enough');
      const chat = agents.conversation('test', { id: newId(), messages });
      const rejectedBefore = claude.rejections.length;
      await (await chat.send('Go')).result().catch((error) => expect(error.code).not.toBe('internal'));
      claude.play(() => 'Here');
      expect((await answer(chat, 'Are you there?')).text).toBe('Here');
      if (claude.rejections.length > rejectedBefore) repairs++;

      // What was repaired stays repaired.
      const rejected = claude.rejections.length;
      await answer(chat, 'And now?');
      expect(claude.rejections).toHaveLength(rejected);
    },
  );
  const numRuns = Number(process.env.PROPERTY_RUNS ?? 12);
  await fc.assert(property, { seed: Number(process.env.PROPERTY_SEED ?? 1), numRuns, endOnFailure: true });
  expect(repairs).toBeGreaterThan(0);
}, 600_000);

test('the last resort frees a conversation, says what it left out, and gives that to onCompact', async () => {
  const onCompact = jest.fn();
  const { chat, claude } = await setUp({
    onCompact,
    tools: [tool('pay', () => 'paid')],
    script: [reply.call('pay', {}, { text: 'poison' }), 'Paid'],
  });
  await answer(chat, 'Pay');
  claude.play((request) => (JSON.stringify(request).includes('poison') ? fault.status(400) : 'Fine'));
  await expect(answer(chat, 'Hello?')).rejects.toMatchObject({ code: 'rejected' });
  const turn = await chat.send('Hello again');
  expect((await turn.result()).text).toBe('Fine');

  // The request for a summary is rejected too.
  expect(claude.requests.filter(({ body }) => isSummary(body)).map(({ status }) => status)).toEqual([400, 400]);
  const notice = /3 earlier messages were left out.*may have taken effect: pay/;
  expect(await collect(turn.events())).toContainEqual(expect.objectContaining({ type: 'compaction', dropped: 3 }));
  expect(JSON.stringify(await chat.transcript())).toMatch(notice);
  expect(JSON.stringify(onCompact.mock.calls[0][0].messages)).toContain('poison');
});

test('compaction takes citations along with the sources that they cite', async () => {
  const messages = [
    user([{ ...SOURCE, content: [{ type: 'text', text: 'Long. '.repeat(1000) }] }]),
    assistant('Read'),
    user('And?'),
    assistant([{ type: 'text', text: 'Cited', citations: [sourceCitation(0)] }]),
  ];
  const { run, claude } = await setUp({ contextWindow: 2000, script: () => 'Fine' });
  await run('Go', { messages });
  expect(sentLast(claude)).toMatch(/summary.*Cited/);
  expect(claude.rejections).toEqual([]);
});

test('a message whose citations are not a list does not stall a compaction', async () => {
  const { agents, id } = await setUp({ contextWindow: 2000, script: () => 'Fine' });
  const chat = agents.conversation('test', { id, messages: [user('Long. '.repeat(1000)), assistant('Read')] });
  const turn = await chat.send([{ type: 'text', text: 'Cite it', citations: { enabled: true } }]);
  await expect(turn.result({ timeout: '15s' })).rejects.toMatchObject({ code: 'rejected' });
  expect((await answer(chat, 'Hello?')).text).toBe('Fine');
});

test('at the limit on images, the oldest give way', async () => {
  const { run, claude } = await setUp({
    model: 'claude-haiku-4-5',
    tools: [tool('look', ({ count }) => Array(count).fill(IMAGE))],
    script: [...[100, 1, 1].map((count) => reply.call('look', { count })), 'Done'],
  });
  await run();
  const results = claude.requests.at(-1).body.messages.flatMap(({ content }) => content[0].content ?? []);
  expect(results[0].text).toContain('Removed');
  expect(results.slice(-70)).toEqual(Array(70).fill(IMAGE));
  expect(claude.rejections).toHaveLength(1);
});

test('only the newest cache markers are sent', async () => {
  const { chat, claude } = await setUp({ system: 'Be brief.', script: () => 'Fine' });
  for (const text of ['1', '2', '3', '4', '5'])
    await answer(chat, [{ type: 'text', text, cache_control: { type: 'ephemeral', ttl: '1h' } }]);
  const marked = claude.requests.at(-1).body.messages.filter(({ content }) => content[0].cache_control);
  expect(marked.map(({ content }) => content[0].text)).toEqual(['3', '4', '5']);
  expect(claude.rejections).toEqual([]);
});

test('references to tools that an upgrade took away go, and the others stay', async () => {
  const deferred = (name) => tool(name, () => 'ok', { defer_loading: true });
  const references = (...names) => names.map((tool_name) => ({ type: 'tool_reference', tool_name }));
  const find = tool('find', ({ names }) => references(...names));
  const id = 'srvtoolu_1';
  const found = { type: 'tool_search_tool_search_result', tool_references: references('old', 'kept') };
  const { chat, claude, worker, startWorker } = await setUp({
    tools: [find, deferred('old'), deferred('older'), deferred('kept')],
    script: [
      reply.call('find', { names: ['old', 'kept'] }),
      reply.call('find', { names: ['older'] }),
      reply.blocks([
        { type: 'server_tool_use', id, name: 'tool_search_tool_regex', input: {} },
        { type: 'tool_search_tool_result', tool_use_id: id, content: found },
        { type: 'text', text: 'Found' },
      ]),
      'Here',
    ],
  });
  await answer(chat, 'Find');
  await worker.stop();
  await startWorker(defineAgent({ name: 'test', tools: [find, deferred('kept')] }));
  await chat.upgrade();
  expect((await answer(chat, 'Hello?')).text).toBe('Here');
  expect(sentLast(claude).match(/(?<="tool_name":")\w+/g)).toEqual(['kept', 'kept']);
  expect(sentLast(claude)).toContain('no longer available: older');
});

test('a conversation waits for an agent that is still being deployed, and a run does not', async () => {
  const { agents, agent, worker, startWorker } = await setUp({ script: ['Here'] });
  await expect(agents.run('late', { message: 'Go' })).rejects.toMatchObject({ code: 'unknown_agent' });
  const chat = agents.conversation('late', { id: newId() });
  const turn = await chat.send('Go');
  expect((await untilStatus(chat, 'blocked')).blocked.reason).toContain('No agent is named "late"');
  await worker.stop();
  await startWorker([agent, defineAgent({ name: 'late' })]);
  await chat.resume();
  expect((await turn.result()).text).toBe('Here');
});

test('a 403 for a message’s URL fails that message, and a 400 for the account’s key blocks', async () => {
  const { chat } = await setUp({
    script: [
      fault.status(403, { errorCode: 'organization_media_urls_disabled' }),
      fault.status(400, { errorCode: 'cmek_key_network_blocked' }),
    ],
  });
  const byUrl = [{ type: 'image', source: { type: 'url', url: 'https://example.com/a.png' } }];
  await expect((await chat.send(byUrl)).result({ timeout: '15s' })).rejects.toMatchObject({ code: 'rejected' });
  await chat.send('Go');
  await untilStatus(chat, 'blocked');
});

test('a credentials provider that throws blocks the turn', async () => {
  const { agents, claude, startWorker } = await stage();
  const credentials = () => Promise.reject(new Error('The vault is locked.'));
  await startWorker(defineAgent({ name: 'test' }), { anthropic: new Anthropic({ baseURL: claude.url, credentials }) });
  const chat = agents.conversation('test', { id: newId() });
  await chat.send('Go');
  expect((await untilStatus(chat, 'blocked')).blocked.reason).toBe(
    'The worker could not prepare its Claude request: AnthropicError, Error. Its log has the error.',
  );
});

test('a reply that ends in thinking goes back whole with its resumption token', async () => {
  const stop_details = { type: 'pause', resumption: { type: 'available', token: 'token' } };
  const { run, claude } = await setUp({
    params: { resumption: { type: 'enabled' } },
    script: [reply.blocks([], { thinking: 'Hm', stopReason: 'pause_turn', message: { stop_details } }), 'Done'],
  });
  expect((await run()).text).toBe('Done');
  expect(claude.requests[1].body).toMatchObject({
    resumption: { token: 'token' },
    messages: [{}, { content: [{ type: 'thinking', thinking: 'Hm' }] }],
  });
  expect(claude.rejections).toEqual([]);
});

test('a result that Claude keeps declining to answer gives way after two turns', async () => {
  const declined = reply.text('', { stopReason: 'refusal' });
  const { chat } = await setUp({
    tools: [tool('fetch', () => 'poison')],
    script: ({ messages }) =>
      messages.length === 1 ? reply.call('fetch', {}) : JSON.stringify(messages).includes('poison') ? declined : 'Fine',
  });
  for (const message of ['Fetch', 'Hello?'])
    await expect(answer(chat, message)).rejects.toMatchObject({ code: 'refusal' });
  expect((await answer(chat, 'Hello again')).text).toBe('Fine');
});

test('a transcript that is too long, and that Claude will not summarise, gives way at the second turn', async () => {
  const { agents, claude, id } = await setUp({
    fakeWindow: 1000,
    script: (request) => (isSummary(request) ? reply.text('', { stopReason: 'refusal' }) : 'Fine'),
  });
  const chat = agents.conversation('test', { id, messages: [user('Long. '.repeat(1000)), assistant('Read')] });
  await expect(answer(chat, 'Hello?')).rejects.toMatchObject({ code: 'context_window' });
  expect((await answer(chat, 'Hello again')).text).toBe('Fine');
  expect(sentLast(claude)).toContain('were left out');
});
