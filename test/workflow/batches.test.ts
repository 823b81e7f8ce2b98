import { setTimeout as sleep } from 'node:timers/promises';
import { Decline, defineAgent } from 'durable-claude';
import { fault, reply } from 'durable-claude/testing';
import { agentPlugin } from 'durable-claude/worker';
import { REQUEST_KEEP_ALIVE_MS, waitBeforeCheck } from '../../dist/protocol/limits';
import { crashStage } from '../fixtures/crashes/stage';
import { collect, eventually, latch, newId, png, resultsIn, setUp, stage, tool, untilStatus } from '../support';
import { recordedText } from '../support/recorded';

const MODEL = 'claude-sonnet-5-6';
const BATCH = `${MODEL} (batch)`;
const prices = { [MODEL]: { input: 2, output: 10 } };
const usage = { input_tokens: 1e6, output_tokens: 1e6, cache_creation_input_tokens: 0, cache_creation: null };
const untilBatched = (chat) => eventually(async () => (await chat.state()).batch);

test('each step is a batch at half price, with an hour’s cache, and tools run as usual', async () => {
  const { chat, claude } = await setUp({
    batch: true,
    prices,
    tools: [tool('read', () => 'ok')],
    params: { betas: ['some-beta'] },
    script: [reply.call('read', {}, { usage }), reply.text('Done', { usage })],
  });
  const turn = await chat.send('Go');
  const result = await turn.result();
  expect(result).toMatchObject({ text: 'Done', usage: { [BATCH]: { output_tokens: 2e6 } } });
  expect(result.cost).toBeCloseTo(12);
  expect(claude.rejections).toEqual([]);
  expect(claude.batches).toHaveLength(2);
  expect(claude.requests[0]).toMatchObject({
    headers: { 'anthropic-beta': expect.stringContaining('some-beta') },
  });
  expect(claude.requests[1].body.messages.at(-1).content[0].cache_control).toEqual({ type: 'ephemeral', ttl: '1h' });
  expect(resultsIn(claude.requests[1])).toMatchObject([{ content: 'ok' }]);
  expect(await chat.request(turn.id, 2)).toEqual({ ...claude.requests[1].body, betas: ['some-beta'] });
});

test('a budget counts a batch at half', async () => {
  const { run } = await setUp({
    batch: true,
    prices,
    limits: { maxCost: 10 },
    tools: [tool('read', () => 'ok')],
    script: () => reply.call('read', {}, { usage }),
  });
  await expect(run()).rejects.toMatchObject({ code: 'cost_limit', steps: 2 });
});

test('a worker killed during the wait leaves the same batch to another', async () => {
  const ready = latch();
  const { agents, claude, id, spawnWorker } = await crashStage({ script: () => ready.opened });
  const worker = await spawnWorker({ batch: true });
  const turn = await agents.start('test', { id, message: 'Go' });
  const batch = await untilBatched(agents.get(id));
  await worker.kill();
  ready.open('Done');
  await spawnWorker({ batch: true });
  expect(await turn.result()).toMatchObject({ text: 'Done' });
  expect(claude.batches.map((each) => each.id)).toEqual([batch.id]);
});

test('failing calls to the API make no second batch, and the state says why', async () => {
  const ready = latch();
  const { chat, claude } = await setUp({ batch: true, script: () => ready.opened });
  claude.batchFaults.push(fault.status(429));
  const turn = await chat.send('Go');
  await untilBatched(chat);
  claude.batchFaults.push(fault.status(401, { message: 'The key was revoked.' }));
  await eventually(async () => (await chat.state()).batch?.error?.includes('revoked'));
  ready.open('Done');
  expect(await turn.result()).toMatchObject({ text: 'Done' });
  expect(claude.batches).toHaveLength(1);
  expect((await chat.state()).batch).toBeUndefined();
});

/** A conversation whose worker reaches the Batches API through `around`, which gets each call's name and the call. */
async function throughBatchesApi(script, around, choose = () => {}) {
  const { agents, claude, startWorker } = await stage({ script });
  const client = claude.client();
  const batches = client.beta.messages.batches;
  for (const name of ['create', 'retrieve']) {
    const call = batches[name].bind(batches);
    batches[name] = (...args) => around(name, () => call(...args));
  }
  Object.assign(client, {
    fetch: (url, init) => (url.includes('/results') ? around('results', () => fetch(url, init)) : fetch(url, init)),
  });
  await startWorker(defineAgent({ name: 'test', batch: true }), { anthropic: () => (choose(), client) });
  return { claude, chat: agents.conversation('test', { id: newId() }) };
}

test('a batch that has been paid for is kept through every failure to read it', async () => {
  const faults = ['choose', 'key', 'download'];
  let hasEnded = false;
  const { chat, claude } = await throughBatchesApi(
    [reply.text('Paid for', { usage })],
    async (name, call) => {
      const failure = name === 'results' && faults.shift();
      if (failure === 'key') claude.batchFaults.push(fault.status(401));
      if (failure === 'download') throw new TypeError('terminated');
      const value = await call();
      hasEnded ||= value.processing_status === 'ended';
      return value;
    },
    () => {
      if (hasEnded && faults[0] === 'choose') throw new Error(faults.shift());
    },
  );
  const turn = await chat.send('Go');
  const events = [];
  for await (const event of turn.events()) if (event.type === 'blocked') events.push(event.reason, await chat.resume());
  expect(events.filter(Boolean)).toEqual([expect.stringContaining('function threw'), expect.stringContaining('401')]);
  expect(await turn.result()).toMatchObject({ text: 'Paid for', usage: { [BATCH]: { input_tokens: 1e6 } } });
  expect([faults, claude.batches.length]).toEqual([[], 1]);
});

test('a billed batch whose result is gone is counted by its estimate', async () => {
  const { chat, claude } = await throughBatchesApi(['Lost', reply.text('Done', { usage })], (name, call) => {
    if (name === 'results' && claude.batches.length === 1) claude.batchFaults.push(fault.status(404));
    return call();
  });
  const result = await (await chat.send('Go')).result();
  expect(result.text).toBe('Done');
  expect(result.usage[BATCH].input_tokens).toBeGreaterThan(1e6);
});

test('an upgrade reaches a turn that cannot read its batch', async () => {
  const { chat, claude } = await throughBatchesApi(['Unread', 'Read'], (name, call) => {
    if (name === 'results' && claude.batches.length === 1) claude.batchFaults.push(fault.status(401));
    return call();
  });
  const turn = await chat.send('Go');
  await untilStatus(chat, 'blocked');
  await chat.upgrade();
  expect((await turn.result()).text).toBe('Read');
});

test('a batch whose id comes long after the stop is cancelled', async () => {
  const stopped = latch();
  const { chat, claude } = await throughBatchesApi([fault.silence()], async (name, call) => {
    const value = await call();
    if (name === 'create') await stopped.opened;
    return value;
  });
  const turn = await chat.send('Go');
  await eventually(() => claude.batches.length);
  await turn.stop();
  // Longer than a stop waits for a live request.
  await sleep(REQUEST_KEEP_ALIVE_MS + 2000);
  stopped.open();
  await expect(turn.result()).rejects.toMatchObject({ code: 'stopped' });
  expect(claude.batches).toMatchObject([{ cancelled: true }]);
});

test('once `within` has passed, a live request that breaks off does not wait for another batch', async () => {
  const { run, claude } = await setUp({
    batch: { within: '1s' },
    script: [fault.silence(), fault.cut('Half'), 'Live'],
  });
  expect((await run()).text).toBe('Live');
  expect(claude.batches).toHaveLength(1);
});

test('a batch whose creation lost its answer is counted', async () => {
  const { run, claude } = await setUp({ batch: true, script: ['Lost', reply.text('Done', { usage })] });
  claude.batchFaults.push(fault.cut(''));
  expect((await run()).usage[BATCH].input_tokens).toBeGreaterThan(1e6);
});

test('expired and overloaded requests are made again, unbilled, and lead to the fallback', async () => {
  const { chat, claude } = await setUp({
    batch: true,
    fallbackModels: ['claude-haiku-5-5'],
    script: [fault.expired(), fault.status(529), 'Done'],
  });
  const turn = await chat.send('Go');
  expect(Object.keys((await turn.result()).usage)).toEqual(['claude-haiku-5-5 (batch)']);
  expect((await collect(turn.events())).map(({ type }) => type).join(' ')).toBe('step retry retry fallback text');
  expect(claude.batches).toHaveLength(3);
});

test('a rejected request fails its turn, and a billing error blocks it', async () => {
  const { chat } = await setUp({
    batch: true,
    script: ({ messages }) => fault.status(JSON.stringify(messages).includes('Bad') ? 400 : 402),
  });
  await expect((await chat.send('Bad')).result()).rejects.toMatchObject({ code: 'rejected' });
  await chat.send('Good');
  await eventually(async () => (await chat.state()).blocked);
  await chat.stop();
});

test.each([
  ['the request is made live', false, 'Live', [MODEL], 12],
  ['a reply that outran the cancel is used, and not bought again', true, 'Slow', [BATCH], 6],
])('after `within` %s', async (_, outrunsCancel, text, keys, cost) => {
  const { run, claude } = await setUp({
    batch: { within: '1s' },
    system: 'Be brief.',
    prices,
    script: [reply.text('Slow', { delayMs: 600_000, outrunsCancel, usage }), reply.text('Live', { usage })],
  });
  const result = await run();
  expect(result.text).toBe(text);
  expect(Object.keys(result.usage)).toEqual(keys);
  expect(result.cost).toBeCloseTo(cost);
  expect(claude.batches).toMatchObject([{ cancelled: true }]);
  const live = claude.requests.slice(1).map(({ body }) => body.system[0].cache_control);
  expect(live).toEqual(outrunsCancel ? [] : [{ type: 'ephemeral' }]);
});

test('a rate limit on live requests does not throw away a batch that has been paid for', async () => {
  const held = latch();
  const { agents, claude, startWorker } = await stage({
    script: ({ model, messages }) => {
      if (model !== MODEL) return 'Fallback';
      return messages[0].content === 'Batch' ? held.opened : fault.status(429, { headers: { 'retry-after': '50' } });
    },
  });
  const fallbackModels = ['claude-haiku-5-5'];
  await startWorker([
    defineAgent({ name: 'nightly', batch: true, fallbackModels }),
    defineAgent({ name: 'chat', fallbackModels }),
  ]);
  const turn = await agents.start('nightly', { message: 'Batch' });
  await untilBatched(agents.get(turn.conversationId));
  await agents.run('chat', { message: 'Live' });
  held.open('Paid for');
  expect((await turn.result()).text).toBe('Paid for');
  expect(claude.batches).toHaveLength(1);
});

test('onReply checks a batch’s reply, and one that it declines is counted once and never stored', async () => {
  const { run, client, id, claude } = await setUp({
    batch: true,
    prices,
    onReply() {
      throw new Decline('No.');
    },
    script: [reply.text('Unchecked', { usage })],
  });
  await expect(run()).rejects.toMatchObject({ code: 'declined', cost: 6 });
  expect(await recordedText(client, id)).not.toContain('Unchecked');
  expect(claude.batches).toHaveLength(1);
});

test('results are read through the client’s own address, whatever host the batch names', async () => {
  const { agents, claude, startWorker } = await stage({ script: ['Done'] });
  const gateway = `${claude.url}/gateway`;
  const urls = [];
  const viaGateway = (url, init) => (urls.push(url), fetch(url.replace(gateway, claude.url), init));
  const anthropic = claude.client().withOptions({ baseURL: gateway, fetch: viaGateway });
  await startWorker(defineAgent({ name: 'test', batch: true }), { anthropic });
  expect((await agents.run('test', { message: 'Go' })).text).toBe('Done');
  expect(urls.filter((url) => !url.startsWith(gateway))).toEqual([]);
});

test('every call about a batch names the conversation’s workspace, on any worker', async () => {
  const ready = latch();
  const { agents, claude, startWorker } = await stage({ script: () => ready.opened });
  const workspaces = new Set();
  const noting = (url, init) => (workspaces.add(init.headers.get('anthropic-workspace-id')), fetch(url, init));
  const anthropic = claude.client().withOptions({ fetch: noting });
  const prepare = () => ({ params: { workspace_id: 'wrkspc_1', user_profile_id: 'uprof_1' } });
  const agent = defineAgent({ name: 'test', batch: true, prepare });
  const worker = await startWorker(agent, { anthropic });
  const chat = agents.conversation('test', { id: newId() });
  const turn = await chat.send('Go');
  await untilBatched(chat);
  await worker.stop();
  await startWorker(agent, { anthropic });
  ready.open('Done');
  expect((await turn.result()).text).toBe('Done');

  claude.play([fault.silence()]);
  const stopped = await chat.send('Again');
  await untilBatched(chat);
  await stopped.stop();
  await expect(stopped.result()).rejects.toMatchObject({ code: 'stopped' });
  expect([claude.rejections, [...workspaces]]).toEqual([[], ['wrkspc_1']]);
  expect(claude.batches).toMatchObject([{ cancelled: false }, { cancelled: true }]);
  expect(claude.requests[0].headers['anthropic-user-profile-id']).toBe('uprof_1');
});

test('a request that a batch rejects is made live, unchanged, before anything is repaired', async () => {
  const { run, claude } = await setUp({ batch: true, script: [fault.status(400, { message: 'No images' }), 'Live'] });
  const messages = [
    { role: 'user', content: [png(100)] },
    { role: 'assistant', content: 'Seen' },
  ];
  expect((await run('Go', { messages })).text).toBe('Live');
  expect(claude.requests[1].body).toEqual({ ...claude.requests[0].body, stream: true });
});

test('a rate limit on batches holds back no live request, and moves nobody to a fallback', async () => {
  const { agents, claude, startWorker } = await stage({ script: ({ model }) => model });
  const fallbackModels = ['claude-haiku-5-5'];
  await startWorker([
    defineAgent({ name: 'nightly', batch: true, fallbackModels }),
    defineAgent({ name: 'chat', fallbackModels }),
  ]);
  claude.batchFaults.push(fault.status(429, { headers: { 'retry-after': '50' } }));
  const { conversationId } = await agents.start('nightly', { message: 'Batch' });
  await eventually(async () => claude.batches.length || (await agents.get(conversationId).state()).retrying);
  expect((await agents.run('chat', { message: 'Live' })).text).toBe(MODEL);
  expect(claude.batches).toEqual([]);
});

test('a stop cancels the batch', async () => {
  const { chat, claude } = await setUp({ batch: true, script: [fault.silence()] });
  const turn = await chat.send('Go');
  await untilBatched(chat);
  await turn.stop();
  const error = await turn.result().catch((failure) => failure);
  expect([error.code, error.usage]).toEqual(['stopped', {}]);
  expect(claude.batches).toMatchObject([{ cancelled: true }]);
});

test('what cannot work is refused at start-up', () => {
  const agent = defineAgent({ name: 'night', batch: true });
  const anthropic = { beta: { messages: { stream: jest.fn() } } };
  expect(() => agentPlugin({ agents: [agent], anthropic })).toThrow(
    '"night": the Anthropic client has no beta.messages.batches',
  );
  for (const [name, value] of Object.entries({ speed: 'fast', fallbacks: [{ model: MODEL }], thread: {} }))
    expect(() => defineAgent({ name: 'a', batch: true, params: { [name]: value } })).toThrow(
      `params.${name} cannot go with batch`,
    );
  expect(() => defineAgent({ name: 'a', batch: { whithin: '1h' } as any })).toThrow('whithin');
});

test('an hour takes 21 checks', () => {
  let checks = 0;
  for (let age = 0; age < 3600_000; checks++) age += waitBeforeCheck(age);
  expect(checks).toBe(21);
});
