import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { fault, reply, startFakeClaude } from 'durable-claude/testing';
import { support } from '../../examples/support-bot/agent';
import { fakeScript } from '../../examples/support-bot/fake-script';
import { startServer } from '../../examples/support-bot/server';
import { database, payments, staffChannel } from '../../examples/support-bot/shop';
import { address, afterTest, collect, eventually, latch, newId, stage } from '../support';

let notices;
beforeEach(() => {
  database.refunds.clear();
  payments.made.clear();
  notices = jest.spyOn(staffChannel, 'post').mockResolvedValue();
});
afterEach(() => jest.restoreAllMocks());

/** What a browser does for one account, in one chat. */
async function signIn(link, chatId = newId()) {
  const { origin } = new URL(link);
  const [cookie] = (await fetch(link, { redirect: 'manual' })).headers.get('set-cookie').split(';');
  const request = (path, body?, headers = {}) =>
    fetch(origin + path, {
      headers: { cookie, 'content-type': 'application/json', ...headers },
      ...(body !== undefined && { method: 'POST', body: typeof body === 'string' ? body : JSON.stringify(body) }),
    });
  const chat = `/api/chats/${chatId}`;
  const send = (text, messageId = newId()) => request(`${chat}/messages`, { text, messageId });

  async function* events() {
    const { body } = await request(`${chat}/events`);
    for await (const line of createInterface(Readable.fromWeb(body))) {
      if (line.startsWith('data: ')) yield JSON.parse(line.slice('data: '.length));
    }
  }
  /** Waits until every message is answered. */
  async function settled() {
    const [{ lines }, { ending }] = (await collect(events())).slice(-2);
    return { texts: lines.map(({ text }) => text), ending };
  }
  const ask = async (text) => {
    await send(text);
    return (await settled()).texts.at(-1);
  };
  const refunds = async () => (await request('/api/refunds')).json();
  const nextRefund = () => eventually(async () => (await refunds())[0]);
  const decide = ({ conversationId, approvalId }, verdict, reason?) =>
    request('/api/decisions', { conversationId, approvalId, verdict, reason });
  return { chatId, chat, cookie, request, send, events, settled, ask, refunds, nextRefund, decide };
}

async function openShop(script: any = fakeScript) {
  const staged = await stage({ script });
  const worker = await staged.startWorker(support);
  const server = await startServer(staged.agents);
  afterTest(() => server.close());
  const customer = await signIn(server.links['customer-1']);
  return { ...staged, worker, server, customer, staff: await signIn(server.links['staff-1']) };
}

/** Reads up to the first event that matches, and leaves the stream open. */
async function until(events, matches) {
  const seen = [];
  do seen.push((await events.next()).value);
  while (!matches(seen.at(-1)));
  return seen;
}

const textOf = (events) => events.map((event) => (event.type === 'text' ? event.text : '')).join('');
const needsApproval = ({ status }) => status === 'needs_approval';
const paid = () => [...payments.made.values()].map(({ orderId, cents }) => [orderId, cents]);

test('answers about orders, products and shipping come from the tools', async () => {
  const { customer, claude } = await openShop();
  expect(await customer.ask('Where is a-1002?')).toBe('Order A-1002 (MUG-2, MUG-2, $24.00) is shipped.');
  expect(await customer.ask('Tell me about MUG-2')).toBe('Sample mug costs $12.00, and we have 80 in stock.');
  expect(await customer.ask('Ship KETTLE-1 abroad')).toBe(
    'Sample kettle: international shipping is $21.00 and takes 9 days.',
  );
  expect(JSON.stringify(claude.requests.map(({ body }) => body))).not.toContain('customer-1');
});

test('a refund waits for staff while the worker is replaced, and is paid once', async () => {
  const { customer, staff, worker, startWorker, agents } = await openShop();
  await customer.send('Refund A-1001, it leaks');
  const refund = await staff.nextRefund();
  expect(refund).toMatchObject({
    customerId: 'customer-1',
    reason: 'Refund A-1001, it leaks',
    order: { id: 'A-1001', totalCents: 4900 },
  });
  await eventually(() => notices.mock.calls.length > 0);
  expect(notices).toHaveBeenCalledWith(`refundOrder for customer-1 waits for approval in ${refund.conversationId}`);

  await worker.stop();
  expect((await customer.send('Where is A-1001?')).status).toBe(202);
  await startWorker(support);
  expect(paid()).toEqual([]);
  expect((await staff.decide(refund, 'approve')).status).toBe(200);

  expect((await customer.settled()).texts).toEqual([
    'Refund A-1001, it leaks',
    'I will ask our staff to approve a refund of $49.00.',
    'I have refunded $49.00 for order A-1001.',
    'Where is A-1001?',
    'Order A-1001 (KETTLE-1, $49.00) is refunded.',
  ]);
  expect(paid()).toEqual([['A-1001', 4900]]);
  expect((await agents.get(refund.conversationId).state()).decisions).toMatchObject([{ by: 'staff-1' }]);
  expect((await staff.decide(refund, 'deny')).status).toBe(409);
});

test('an order is refunded once when Claude asks again under a new call id and staff approve both', async () => {
  const { customer, staff } = await openShop();
  const answers = [];
  for (const text of ['Refund A-1001', 'Refund A-1001 again']) {
    await customer.send(text);
    await staff.decide(await staff.nextRefund(), 'approve');
    answers.push((await customer.settled()).texts.at(-1));
  }
  expect(answers).toEqual([
    'I have refunded $49.00 for order A-1001.',
    'That did not work. Order A-1001 was already refunded, so nothing more was paid.',
  ]);
  expect(paid()).toEqual([['A-1001', 4900]]);
});

test("a refund is paid once when the provider's answers are lost until Claude asks again", async () => {
  const { customer, staff } = await openShop();
  const pay = payments.refund.bind(payments);
  const provider = jest.spyOn(payments, 'refund').mockImplementation(async (payment) => {
    await pay(payment);
    throw new Error('The connection was reset.');
  });
  await customer.send('Refund A-1001');
  await staff.decide(await staff.nextRefund(), 'approve');
  expect((await customer.settled()).texts.at(-1)).toMatch(/^That did not work/);
  expect(provider).toHaveBeenCalledTimes(3);

  provider.mockRestore();
  await customer.send('Refund A-1001');
  await staff.decide(await staff.nextRefund(), 'approve');
  expect((await customer.settled()).texts.at(-1)).toBe('I have refunded $49.00 for order A-1001.');
  expect(paid()).toEqual([['A-1001', 4900]]);
});

test('a customer cannot decide a refund, and hears why staff denied it', async () => {
  const { customer, staff } = await openShop();
  await customer.send('Refund A-1002');
  const refund = await staff.nextRefund();
  expect((await customer.request('/api/refunds')).status).toBe(401);
  expect((await customer.decide(refund, 'approve')).status).toBe(401);
  const renamed = { cookie: customer.cookie.replace('customer=', 'staff=') };
  expect((await customer.request('/api/decisions', { ...refund, verdict: 'approve' }, renamed)).status).toBe(401);

  await staff.decide(refund, 'deny', 'It is still on its way.');
  expect((await customer.settled()).texts.at(-1)).toContain('It is still on its way.');
  expect(paid()).toEqual([]);
});

test("a customer reaches neither another's chat nor their orders, whatever Claude and staff do", async () => {
  const { customer, staff, server, claude } = await openShop();
  await customer.ask('Where is A-1001?');
  const other = await signIn(server.links['customer-2'], customer.chatId);
  expect((await other.settled()).texts).toEqual([]);
  expect(await other.ask('Where is A-1001?')).toBe('That did not work. There is no order A-1001 on this account.');

  claude.play([reply.call('refundOrder', { orderId: 'A-1001', reason: 'Asked' }), 'Sorry.']);
  await other.send('Refund it anyway');
  const refund = await staff.nextRefund();
  expect(refund.order).toBeUndefined();
  await staff.decide(refund, 'approve');
  expect((await other.settled()).ending).toBe('answered');
  expect(paid()).toEqual([]);
  expect((await customer.settled()).texts).toHaveLength(2);
});

test('a message sent again under its id is answered once', async () => {
  const { customer } = await openShop(['Hello.', 'Hello again.']);
  await Promise.all([customer.send('Hi', 'one'), customer.send('Hi', 'one')]);
  await customer.settled();
  expect((await customer.send('Hi', 'one')).status).toBe(202);
  expect((await customer.settled()).texts).toEqual(['Hi', 'Hello.']);
});

test('a page that reconnects mid-turn gets each text once, and stop withdraws the refund', async () => {
  const { customer, staff } = await openShop();
  const earlier = await customer.ask('Where is A-1001?');
  await customer.send('Refund A-1001', 'refund');
  const refund = await staff.nextRefund();
  const streams = [customer.events(), customer.events()];
  for (const events of streams) {
    const seen = await until(events, needsApproval);
    expect(seen[0].lines.map(({ text }) => text)).toEqual(['Where is A-1001?', earlier, 'Refund A-1001']);
    expect(seen[0].turnId).toBe('refund');
    expect(textOf(seen)).toBe('I will ask our staff to approve a refund of $49.00.');
    expect(JSON.stringify(seen)).not.toContain(refund.approvalId);
  }

  await customer.request(`${customer.chat}/stop`, { turnId: 'refund' });
  for (const events of streams) expect((await collect(events)).at(-1)).toEqual({ type: 'done', ending: 'stopped' });
  expect((await staff.decide(refund, 'approve')).status).toBe(404);
  expect(await customer.ask('Where is A-1001?')).toBe(earlier);
});

test('the page is told to discard the text of a reply that broke off', async () => {
  const retried = latch();
  const answers = [fault.silence('Half a'), retried.opened];
  const { customer, worker, startWorker } = await openShop(() => answers.shift());
  await customer.send('Hi');
  const events = customer.events();
  await until(events, ({ type }) => type === 'text');
  await worker.stop();
  await startWorker(support);
  expect((await until(events, ({ type }) => type === 'retry')).at(-1)).toEqual({ type: 'retry', step: 1 });
  retried.open('A whole answer.');
  expect(textOf(await collect(events))).toBe('A whole answer.');
});

test('a bad request is refused with its reason', async () => {
  const { customer, staff, server, claude } = await openShop();
  const path = `${customer.chat}/messages`;
  const refusals: any = [
    [customer.send('  '), 400, /text/],
    [customer.request(path, { text: 'Hi' }), 400, /messageId/],
    [customer.request(path, '{'), 400, /not valid JSON/],
    [customer.send('x'.repeat(40_000)), 413, /at most 32000 bytes/],
    [customer.request(path, '{}', { 'content-type': 'text/plain' }), 415, /application\/json/],
    [staff.send('Hi'), 401, /Sign in/],
    [staff.decide({ conversationId: 'payroll', approvalId: 'a' }, 'approve'), 400, /not a support conversation/],
    [fetch(`${server.origin}/sign-in/stale`), 401, /not valid/],
  ];
  for (const [pending, status, reason] of refusals) {
    const response = await pending;
    expect([response.status, (await response.json()).error]).toEqual([status, expect.stringMatching(reason)]);
  }
  expect(claude.requests).toEqual([]);
});

describe('main.ts', () => {
  async function launch(flags, env) {
    const child = spawn(
      process.execPath,
      ['node_modules/jiti/lib/jiti-cli.mjs', 'examples/support-bot/main.ts', ...flags],
      {
        env,
        stdio: ['ignore', 'pipe', 'ignore'],
      },
    );
    const exited = once(child, 'exit');
    const stop = () => (child.kill('SIGTERM'), exited);
    afterTest(stop);
    let output = '';
    child.stdout.on('data', (chunk) => (output += chunk));
    await eventually(() => output.includes('staff-1') || child.exitCode !== null);
    return { output, stop, customer: await signIn(/customer-1 +(\S+)/.exec(output)[1]) };
  }

  test('runs with no key and no server, and says that Claude is not called', async () => {
    const { output, customer, stop } = await launch([], process.env);
    expect(output).toContain('Claude is not called');
    expect(await (await customer.request('/')).text()).toContain('<title>Support</title>');
    expect(await customer.ask('Hello')).toMatch(/^I am a script that stands in for Claude/);
    expect(await stop()).toEqual([0, null]);
  });

  test('uses the Temporal and Claude of its environment when asked to', async () => {
    const claude = await startFakeClaude({ script: ['From the API.'] });
    afterTest(() => claude.close());
    const env = { ...claude.env(process.env), TEMPORAL_ADDRESS: address };
    const { customer, stop } = await launch(['--temporal', '--claude'], env);
    expect(await customer.ask('Hello')).toBe('From the API.');
    expect(await stop()).toEqual([0, null]);
  });
});
