import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent, handOff } from 'durable-claude';
import { fault, replay, reply, startFakeClaude } from 'durable-claude/testing';
import { z } from 'zod';
import { afterTest, answer, newId, resultsIn, setUp, stage, tool } from '../support';
import { newFolder } from '../support/basics';

const prices = { 'claude-sonnet-5-6': { input: 2, output: 10 } };
const usage = { input_tokens: 1e6, output_tokens: 0, cache_creation_input_tokens: 0, cache_creation: null };
const ran = jest.fn();
const tools = ['find', 'pay'].map((name) => tool(name, ran));
const changed = defineAgent({ name: 'test', system: 'Be brief.', tools, prices, onMessage: ran, onTurnEnd: ran });
const find = (id) => ({ name: 'find', input: { id } });

/** As 0.1.0 exported it: two turns, of which the first has two steps with calls. */
const use = (id, { name, input }) => ({ type: 'tool_use', id, name, input });
const result = (id, content) => ({ type: 'tool_result', tool_use_id: id, content });
const messages = [
  { role: 'user', content: 'Refund 1' },
  { role: 'assistant', content: [use('a', find(1)), use('b', find(2))] },
  { role: 'user', content: [result('a', 'one'), result('b', 'two')] },
  { role: 'assistant', content: [use('c', { name: 'pay', input: { id: 1, why: 'broken' } })] },
  { role: 'user', content: [result('c', 'paid')] },
  { role: 'assistant', content: 'Paid.' },
  { role: 'user', content: 'Thanks' },
  { role: 'assistant', content: 'Welcome.' },
];
const finds = reply.calls([find(2), find(1)]);
const pays = (why) => reply.call('pay', { why, id: 1 });

async function replayWith(script, options = {}) {
  const claude = await startFakeClaude({ script });
  afterTest(() => claude.close());
  const settings = { agent: changed, recording: { messages }, anthropic: claude.client(), ...options };
  const report = await replay(settings as any);
  expect(claude.rejections).toEqual([]);
  return { claude, report, verdicts: report.turns.map(({ same }) => same) };
}

afterEach(() => expect(ran).not.toHaveBeenCalled());

test('matching calls get their recorded results in any order, and each turn stands on the recorded ones', async () => {
  const onProgress = jest.fn();
  const { claude, report } = await replayWith([finds, pays('broken'), 'Done.', 'Bye.'], { onProgress });
  expect(report).toMatchObject({
    same: true,
    turns: [
      { message: 'Refund 1', recorded: { text: 'Paid.' }, replayed: { text: 'Done.' } },
      { message: 'Thanks', recorded: { calls: [] }, replayed: { text: 'Bye.' } },
    ],
  });
  expect(JSON.stringify(claude.requests[0].body.system)).toContain('Be brief.');
  expect(resultsIn(claude.requests[1])).toMatchObject([{ content: 'two' }, { content: 'one' }]);
  expect(JSON.stringify(claude.requests[3].body.messages)).toContain('Paid.');
  expect(JSON.stringify(claude.requests[3].body.messages)).not.toContain('Done.');
  expect(onProgress.mock.calls.map(([{ done, total }]) => `${done}/${total}`)).toEqual(['0/2', '1/2', '2/2']);
});

test.each([
  ['another input', [finds, pays('late')], 3],
  ['a call too few', [finds, 'No refund.'], 2],
  ['a repeated call', [reply.calls([find(1), find(2), find(1)])], 3],
  ['calls in other steps', [reply.calls([find(1)]), reply.calls([find(2)]), pays('broken'), 'Done.'], 3],
])('%s is a difference, which leaves the next turn alone', async (_, first, calls) => {
  const { report, verdicts } = await replayWith([...first, 'Bye.']);
  expect(verdicts).toEqual([false, true]);
  expect(report.turns[0].replayed.calls).toHaveLength(calls);
});

test("the user's comparisons judge free text and answers", async () => {
  const { verdicts } = await replayWith([finds, pays('it broke'), 'Paid!', 'Go away.'], {
    sameCall: async (recorded, replayed) => recorded.input.id === replayed.input.id,
    sameAnswer: (recorded, replayed) => recorded.slice(0, 4) === replayed.slice(0, 4),
  });
  expect(verdicts).toEqual([true, false]);
});

test('a judge that answers in words is refused, since its no would count as yes', () =>
  expect(replayWith([finds, pays('broken'), 'No.'], { sameAnswer: () => 'no' })).rejects.toThrow('true or false'));

test.each([{ maxCost: 3 }, { maxTokens: 1.5e6 }])('no request begins past the limit %o', async (limit) => {
  const script = [reply.calls([find(1), find(2)], { usage }), reply.call('pay', { id: 1, why: 'broken' }, { usage })];
  const { claude, report } = await replayWith(script, limit);
  expect(claude.requests).toHaveLength(2);
  expect(report.cost).toBeCloseTo(4);
  expect(report.turns).toMatchObject(Array(2).fill({ same: false, error: 'The spending limit was reached.' }));
});

test('a rejected request ends its turn, and a bad key ends the replay', async () => {
  const { report } = await replayWith([fault.status(400, { message: 'No such thing.' }), 'Bye.']);
  expect(report.turns).toMatchObject([{ same: false, error: expect.stringContaining('No such') }, { same: true }]);
  await expect(replayWith(() => fault.status(401))).rejects.toThrow('401 authentication_error');
});

test('in batches, the turns take each step together at half price', async () => {
  const script = ({ messages: sent }) => (sent.length === 1 ? finds : reply.text('Bye.', { usage }));
  const { claude, report, verdicts } = await replayWith(script, { batch: true });
  expect(verdicts).toEqual([false, true]);
  expect([claude.batches.length, claude.requests.length]).toEqual([2, 3]);
  expect(report.turns[1].cost).toBeCloseTo(1);
});

test('a batch takes no more requests than the limit covers when all their input is cached', async () => {
  const [text, tokens] = ['x'.repeat(35_000), 10_000];
  const cache_creation = { ephemeral_1h_input_tokens: tokens, ephemeral_5m_input_tokens: 0 };
  const cached = { input_tokens: 0, output_tokens: 0, cache_creation_input_tokens: tokens, cache_creation };
  const recording = [text, 'b', 'c', 'd'].flatMap((content) => [
    { role: 'user', content },
    { role: 'assistant', content: 'Yes.' },
  ]);
  const agent = defineAgent({ name: 'test', prices, params: { max_tokens: 100 } });
  const options = { agent, recording, batch: true, maxCost: 0.035 };
  const { report, verdicts } = await replayWith(() => reply.text('Yes.', { usage: cached }), options);
  expect(verdicts).toEqual([true, true, false, false]);
  // Each request costs about 0.02, and only the last may pass the limit.
  expect(report.cost).toBeLessThan(0.035 + 0.02);
});

test('a batch goes through the client’s own address, in the agent’s workspace', async () => {
  const claude = await startFakeClaude({ script: () => 'Bye.' });
  afterTest(() => claude.close());
  const gateway = `${claude.url}/gateway`;
  const calls = new Set();
  const viaGateway = (url, init) => {
    calls.add(`${url.startsWith(gateway)} ${init.headers.get('anthropic-workspace-id')}`);
    return fetch(url.replace(gateway, claude.url), init);
  };
  const anthropic = claude.client().withOptions({ baseURL: gateway, fetch: viaGateway });
  const replayUsing = (params) => {
    const recording: any = { messages: messages.slice(-2) };
    return replay({ agent: defineAgent({ name: 'test', params }), recording, anthropic, batch: true });
  };
  expect((await replayUsing({ workspace_id: 'wrkspc_1' })).turns).toMatchObject([{ replayed: { text: 'Bye.' } }]);
  expect([...calls]).toEqual(['true wrkspc_1']);
  await expect(replayUsing({ speed: 'fast' })).rejects.toThrow('params.speed cannot go with batch');
});

test.each([
  ['check', /msgbatch_\w+(\?|$)/],
  ['results', /results/],
])("an error from a batch's %s does not show the key", async (_, route) => {
  const claude = await startFakeClaude({ script: () => 'Bye.' });
  afterTest(() => claude.close());
  const failing = async (url, init) =>
    route.test(url) ? Response.json({ error: { message: 'Bad made-up-key' } }, { status: 400 }) : fetch(url, init);
  const anthropic = claude.client('made-up-key').withOptions({ fetch: failing });
  const recording: any = { messages: messages.slice(-2) };
  await expect(replay({ agent: changed, recording, anthropic, batch: true })).rejects.toThrow('Bad [redacted]');
});

test("when one key's batch fails, the other's is cancelled before the replay ends", async () => {
  const claude = await startFakeClaude({ script: () => fault.silence() });
  afterTest(() => claude.close());
  claude.batchFaults.push(fault.status(400));
  const turns = [0, 6].map((from) => ({ id: `${from}`, from, origin: 'user' as const, agent: `agent${from}` }));
  const replaying = replay({
    agent: changed,
    agents: [defineAgent({ name: 'agent6' })],
    recording: { messages, turns } as any,
    anthropic: ({ agent }) => claude.client(`key-${agent}`),
    batch: true,
  });
  await expect(replaying).rejects.toThrow('Cannot create the batch');
  expect(claude.batches).toMatchObject([{ cancelled: true }]);
});

test.each([
  [{ recording: { turns: [] } }, 'no list of messages'],
  [{ recording: { messages, turns: [{ id: 'x', from: 1 }] } }, 'delete "turns"'],
  [{ recording: { messages: [] } }, 'no turn to replay'],
  [{ anthropic: () => undefined }, 'must be an Anthropic client'],
  [{ recording: { messages, turns: [{ id: 'x', from: '0' }] } }, 'delete "turns"'],
  [{ maxCosts: 1 }, 'maxCosts'],
  [{ maxTokens: NaN }, 'above 0'],
  [{ batch: 'false' }, 'batch must be true or false'],
  [{ agents: ['other'] }, 'agents[0] must be made with defineAgent'],
  [{ agent: defineAgent({ name: 'a' }), maxCost: 1 }, 'needs prices'],
  [{ agent: defineAgent({ name: 'a', context: z.object({ tenant: z.string() }) }) }, 'a context that fits'],
])('what cannot be replayed is refused (%#)', (options, message) =>
  expect(replayWith([], options)).rejects.toThrow(message),
);

test('an export brings its context, its costs and its hand-offs, and the conversation does not change', async () => {
  const context = z.object({ plan: z.string() });
  const billing = defineAgent({ name: 'billing', system: 'You bill.', context, prices });
  const front = defineAgent({
    name: 'front',
    context,
    prices,
    prepare: ({ context: { plan } }) => ({ system: `Plan ${plan}` }),
    tools: [handOff(billing, { description: 'For bills.' })],
  });
  const script = [reply.call('hand_off_to_billing', {}), 'Billing here.', reply.text('Paid.', { usage })];
  const { agents, claude, startWorker } = await stage({ script });
  await startWorker(front);
  const chat = agents.conversation('front', { id: newId(), context: { plan: 'gold' } });
  await answer(chat, 'A bill');
  await answer(chat, 'Is it paid?', { messageId: 'two' });
  const recording = JSON.parse(JSON.stringify(await chat.export()));
  expect(recording).toMatchObject({ agent: 'billing', context: { plan: 'gold' }, messages: await chat.transcript() });

  const { claude: second, report } = await replayWith(script, { agent: front, recording });
  expect(report).toMatchObject({ same: true, turns: [{}, { id: 'two', recorded: { cost: expect.closeTo(2) } }] });
  const prompts = ({ requests }) => requests.map(({ body }) => body.system[0].text);
  expect(prompts(second)).toEqual(['Plan gold', 'You bill.', 'You bill.']);
  expect(prompts(claude)).toEqual(prompts(second));
  expect(await chat.export()).toEqual(recording);
});

test('a turn that was stopped is compared as far as it went', async () => {
  const script = [reply.calls([find(1)]), fault.silence(), 'Hello.'];
  const { chat, claude } = await setUp({ script, tools: [tool('find', () => 'one')] });
  const turn = await chat.send('Find 1');
  for await (const event of turn.events()) if (event.type === 'step' && event.step === 2) break;
  while (claude.requests.length < 2) await chat.state();
  await turn.stop();
  await answer(chat, 'Hi');
  const { verdicts } = await replayWith([reply.calls([find(1)]), 'Hi.'], { recording: await chat.export() });
  expect(verdicts).toEqual([true, true]);
});

describe('as in production', () => {
  const thanks = { recording: messages.slice(-2) };
  const lastOf = ({ body }) => JSON.stringify(body.messages.at(-1));

  test('a call that was cut off does not count, and is asked for again with more room', async () => {
    const script = [fault.truncatedCall('find', '{"id":'), finds, pays('broken'), 'Done.', 'Bye.'];
    const { claude, report } = await replayWith(script);
    expect(report).toMatchObject({ same: true, turns: [{ replayed: { calls: [{}, {}, {}] } }, {}] });
    expect(claude.requests[1].body.max_tokens).toBe(2 * claude.requests[0].body.max_tokens);
  });

  test('an answer that was cut off fails its turn', async () => {
    const { report } = await replayWith([reply.text('You are', { stopReason: 'max_tokens' })], thanks);
    expect(report.turns).toMatchObject([
      { same: false, replayed: { text: 'You are' }, error: expect.stringContaining('Raise params.max_tokens') },
    ]);
  });

  test('a paused reply is resumed with its token and its container', async () => {
    const stop_details = { type: 'pause_turn', resumption: { type: 'available', token: 'go-on' } };
    const message = { stop_details, container: { id: 'container_1', expires_at: '2099-01-01T00:00:00Z' } };
    const paused = reply.text('You are', { stopReason: 'pause_turn', message } as any);
    const { claude, verdicts } = await replayWith([paused, 'welcome.'], thanks);
    expect(verdicts).toEqual([true]);
    expect(claude.requests[1].body).toMatchObject({ container: 'container_1', resumption: { token: 'go-on' } });
  });

  test('a wrongly typed answer is asked for again, until the turn fails', async () => {
    const options = { ...thanks, agent: defineAgent({ name: 'test', output: z.object({ n: z.number() }) }) };
    const { claude, report } = await replayWith(['{"n":"one"}', '{"n":1}'], options);
    expect(report).toMatchObject({ same: true, turns: [{ replayed: { text: '{"n":1}' } }] });
    expect(lastOf(claude.requests[1])).toContain('does not match the required schema');
    const { turns } = (await replayWith(() => '{}', options)).report;
    expect(turns).toMatchObject([{ same: false, error: expect.stringContaining('does not match the output schema') }]);
  });

  test("the agent's own limits hold", async () => {
    const agent = defineAgent({ name: 'test', tools, limits: { maxSteps: 1 } });
    const { report } = await replayWith([finds, 'Bye.'], { agent });
    expect(report.turns).toMatchObject([{ error: expect.stringContaining('limits.maxSteps') }, { same: true }]);
  });
});

test('a busy API is asked again, and a reply that breaks off is counted', async () => {
  const busy = fault.status(529, { headers: { 'retry-after-ms': '1' } });
  const claude = await startFakeClaude({ script: [busy, fault.cut('You', { usage })] });
  afterTest(() => claude.close());
  const anthropic = claude.client().withOptions({ maxRetries: 1 });
  const { turns } = await replay({ agent: changed, recording: messages.slice(-2) as any, anthropic });
  expect(turns).toMatchObject([{ same: false, error: expect.any(String), cost: expect.closeTo(2) }]);
});

test('recorded notices, steering and large calls are sent as they were, with no summary or hook', async () => {
  const call = { name: 'pay', input: { why: 'x'.repeat(300_000) } };
  const recorded = [
    { role: 'user', content: '[Not from the user. You asked to be woken, in your call of wake_up (w).]' },
    { role: 'assistant', content: [use('a', call)] },
    { role: 'user', content: [{ ...result('a', 'A person denied this call, so it did not run.'), is_error: true }] },
    { role: 'user', content: 'Leave it' },
    { role: 'assistant', content: 'Left.' },
  ];
  const hooks = { onMessage: ran, onReply: ran, wrapCall: ran, onCompact: ran };
  const { claude, verdicts } = await replayWith([reply.calls([{ ...call, id: 'a' }]), 'Fine.'], {
    agent: defineAgent({ name: 'test', tools, contextWindow: 50_000, params: { cache_control: null }, ...hooks }),
    recording: { messages: recorded, turns: [{ id: 'w', from: 0, origin: 'timer' }] },
  });
  expect(verdicts).toEqual([true]);
  expect(claude.requests).toHaveLength(2);
  const [opening, , ...rest] = claude.requests[1].body.messages;
  expect([opening, ...rest]).toEqual([recorded[0], recorded[2], recorded[3]]);
});

test('an export is read from its path', async () => {
  const recording = join(newFolder(), 'incident.json');
  await expect(replayWith([], { recording })).rejects.toThrow(/incident.json.*ENOENT/);
  writeFileSync(recording, '\ufeff[{"role":"user","content":"Zoë"},{"role":"assistant","content":"Hi"}]', 'utf16le');
  expect((await replayWith(['Hello.'], { recording })).report.turns).toMatchObject([{ message: 'Zoë', same: true }]);
});
