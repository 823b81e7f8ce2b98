import { once } from 'node:events';
import { request } from 'node:http';
import { defineAgent, subAgent } from 'durable-claude';
import { createCalls } from '../../dist/console/calls';
import { afterTest, eventually, setUp, stage, tool, untilStatus } from '../support';
import { startConsole } from '../../dist/console';
import { obedient } from './stage';

const refund = tool('refund', () => 'Paid', { approval: true });

/** A console in this process, with what the CLI would give it. */
async function serve({ agents }, options = {}) {
  const started = await startConsole({
    agents,
    port: 0,
    knownAgents: [],
    user: 'operator',
    hasWorker: async () => true,
    ...options,
  });
  afterTest(started.close);
  const { port, hash } = new URL(started.link);
  const authorization = `Bearer ${hash.slice('#token='.length)}`;
  // Unlike `fetch`, this can send any Host.
  const send = async (path, { method = 'POST', headers = {}, body = {} }: any = {}) => {
    const all = { authorization, 'content-type': 'application/json', ...headers };
    const sent = request({ host: '127.0.0.1', port, path, method, headers: all });
    const [response] = await once(sent.end(method === 'POST' ? JSON.stringify(body) : undefined), 'response');
    const text = Buffer.concat(await response.toArray()).toString();
    return { status: response.statusCode, headers: response.headers, text };
  };
  return { port, send, call: async (name, body) => JSON.parse((await send(`/api/${name}`, { body })).text) };
}

async function withApproval() {
  const staged = await setUp({ script: obedient, tools: [refund] });
  await staged.chat.send('call refund {"amount":5}');
  const { approvals } = await untilStatus(staged.chat, 'needs_approval');
  return { ...staged, body: { id: staged.id, key: approvals[0].id } };
}

test('only a page of the console that has the token can approve', async () => {
  const staged = await withApproval();
  const { port, send } = await serve(staged);
  const approve = async (headers, method?) =>
    (await send('/api/approve', { headers, method, body: staged.body })).status;
  expect(await approve({ authorization: '' })).toBe(401);
  expect(await approve({ authorization: 'Bearer wrong' })).toBe(401);
  expect(await approve({ origin: 'http://127.0.0.1:1' })).toBe(403);
  expect(await approve({ origin: 'null' })).toBe(403);
  expect(await approve({ host: `shop.example:${port}`, origin: `http://shop.example:${port}` })).toBe(403);
  expect(await approve({ 'content-type': 'text/plain' })).toBe(415);
  expect(await approve({}, 'GET')).toBe(404);
  expect((await staged.chat.state()).decisions).toEqual([]);

  expect(await approve({ origin: `http://127.0.0.1:${port}` })).toBe(200);
  expect((await staged.chat.state()).decisions).toMatchObject([{ verdict: 'approved', by: 'operator' }]);
  const page = await send('/../../package.json', { method: 'GET' });
  expect(page.text).toMatch(/^<!doctype html>/);
  expect(page.headers['content-security-policy']).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
});

test('a read-only console refuses every call but these', async () => {
  const staged = await stage();
  const { send } = await serve(staged, { readOnly: true });
  const allowed = [];
  for (const name of Object.keys(createCalls(staged)))
    if ((await send(`/api/${name}`)).status !== 403) allowed.push(name);
  expect(allowed).toEqual(['about', 'list', 'inbox', 'follow', 'turns', 'step', 'export', 'asTest']);
});

test("a colleague's earlier decision stands, and bad input changes nothing", async () => {
  const staged = await withApproval();
  const { chat, body, id } = staged;
  const { call } = await serve(staged);
  expect((await call('approve', { ...body, input: '{"amount":12345678901234567890}' })).message).toMatch(
    /would be rounded/,
  );
  expect((await call('approve', { ...body, inptu: '{}' })).message).toMatch(/inptu/);
  const [{ id: messageId }] = await chat.turns();
  expect((await call('send', { id, messageId, message: ' ', mode: 'replace' })).code).toBe('400');
  expect((await chat.state()).approvals).toHaveLength(1);

  await chat.approve(body.key, { by: 'colleague' });
  for (const verb of ['approve', 'deny'])
    expect(await call(verb, body)).toMatchObject({ verdict: 'approved', by: 'colleague', wasEarlier: true });
});

test("the inbox has a sub-agent's call once, and reads a conversation only when its row changes", async () => {
  const clerk = defineAgent({ name: 'clerk', tools: [refund] });
  const staged = await setUp({ script: obedient, tools: [subAgent(clerk, { description: 'Pays.' })] });
  const { chat, agents, id } = staged;
  await chat.send(
    `call clerk ${JSON.stringify({ task: 'call refund {"amount":1}' })}; clerk ${JSON.stringify({ task: 'call refund {"amount":2}' })}`,
  );
  await eventually(async () => (await agents.list()).find((row) => row.id === id)?.holdup?.answers === 2);
  const { call } = await serve(staged);
  const { total, waiting } = await call('inbox', { limit: 10 });
  expect(total).toBe(2);
  expect(waiting).toMatchObject([1, 2].map(() => ({ conversation: { id }, call: { agent: 'clerk', tool: 'refund' } })));

  const reads = jest.spyOn(agents, 'get');
  await call('inbox', { limit: 10 });
  expect(reads).not.toHaveBeenCalled();

  await chat.deny(waiting[0].call.id, { by: 'colleague' });
  const after = await eventually(async () => {
    const inbox = await call('inbox', { limit: 10 });
    return inbox.total === 1 && inbox;
  });
  expect(after.waiting).toEqual([waiting[1]]);
  expect(after.ended).toMatchObject([{ call: waiting[0].call, ending: { verdict: 'denied', by: 'colleague' } }]);
});
