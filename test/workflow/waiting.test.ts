// Calls that wait for an outside result or for their time. Approvals and workflow tools have files of their own.
import { defineAgent, defineTool, subAgent, ToolError, wakeUp } from 'durable-claude';
import { reply } from 'durable-claude/testing';
import { z } from 'zod';
import {
  answer,
  collect,
  eventually,
  historiesOf,
  latch,
  newId,
  resultsIn,
  setUp,
  sleep,
  tool,
  untilStatus,
  untilWaiting,
} from '../support';

const Signature = z.object({ by: z.string(), copies: z.number().default(1) });
const sign = (external: any = {}, run?, options = {}) =>
  tool('sign', run, { external: { result: Signature, ...external }, ...options });
const SIGN = reply.call('sign', { contract: 'c-1' });
const signs = (count, input = {}) => reply.calls(Array.from({ length: count }, () => ({ name: 'sign', input })));
const lastSent = (claude) => JSON.stringify(resultsIn(claude.requests.at(-1)));
const advance = (client, id, ms) => client.workflow.getHandle(id).executeUpdate('advance', { args: [ms] });
const TEST_CLOCK = { hasTestClock: true };
const DAY = 24 * 3600_000;
const ACCEPTED = { status: 'accepted' };

describe('an external tool', () => {
  test('starts its work once, and waits for the first value that fits its schema', async () => {
    const run = jest.fn((_input, _call) => 'ignored');
    const { chat, claude, agents, id: chatId } = await setUp({ tools: [sign({}, run)], script: [SIGN, 'Done'] });
    const turn = await chat.send('Go');
    await eventually(() => run.mock.calls.length === 1);
    const [input, { idempotencyKey: id, callId }] = run.mock.calls[0];
    expect(await chat.state()).toMatchObject({
      status: 'waiting',
      approvals: [],
      waiting: [{ id, kind: 'external', tool: 'sign', input, callId, agent: 'test', since: expect.any(String) }],
    });
    await eventually(async () => (await agents.list({ status: 'waiting' })).some((row) => row.id === chatId));

    await expect(chat.resolve(id, { by: 7 })).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringMatching(/does not fit sign.*by/s),
    });
    await expect(chat.resolve('made up', { by: 'x' })).rejects.toMatchObject({ code: 'unknown_call' });
    await expect(chat.approve(id)).rejects.toMatchObject({ code: 'unknown_approval' });
    await expect(chat.reject(id, ' ')).rejects.toMatchObject({ code: 'invalid_input' });
    await expect(chat.resolve(id, { by: 1n })).rejects.toMatchObject({ code: 'invalid_input' });
    await expect(chat.resolve(id, { by: 'x'.repeat(205_000) })).rejects.toMatchObject({ code: 'too_large' });

    expect(await chat.resolve(id, { by: 'buyer' })).toEqual(ACCEPTED);
    expect(await chat.resolve(id, { by: 'buyer' })).toEqual(ACCEPTED);
    await expect(chat.resolve(id, { by: 'seller' })).rejects.toMatchObject({ code: 'already_decided' });
    await expect(chat.reject(id, 'No')).rejects.toMatchObject({ code: 'already_decided' });

    const events = await collect(turn.events());
    expect(events.map(({ type }) => type)).toEqual(['step', 'call', 'waiting', 'settled', 'result', 'step', 'text']);
    expect(events[3]).toMatchObject({ id, verdict: 'resolved' });
    expect(resultsIn(claude.requests[1])).toMatchObject([{ content: '{"by":"buyer","copies":1}' }]);
    expect(run).toHaveBeenCalledTimes(1);
    expect(await chat.state()).toMatchObject({ status: 'idle', waiting: [] });
  });

  test('with no run, takes a rejection, and of several answers at once one wins', async () => {
    const ask = tool('sign', undefined, { external: true });
    const { chat, claude } = await setUp({ tools: [ask], script: [signs(3), 'Done'] });
    const turn = await chat.send('Go');
    const [first, second, third] = (await untilWaiting(chat, 3)).toSorted((a, b) => a.id.localeCompare(b.id));
    await chat.reject(first.id, 'The user closed the dialog');
    await chat.resolve(third.id);
    const values = ['a', 'b', 'c', 'd'];
    const raced = await Promise.allSettled(values.map((value) => chat.resolve(second.id, value)));
    const winners = values.filter((_, index) => raced[index].status === 'fulfilled');
    await turn.result();
    expect(winners).toHaveLength(1);
    expect(resultsIn(claude.requests[1])).toMatchObject([
      { is_error: true, content: 'The call was rejected: The user closed the dialog' },
      { content: winners[0] },
      { content: '(no output)' },
    ]);
  });

  test.each([{}, { background: true }])('keeps an answer that comes before run returns or fails: %j', async (mode) => {
    const { chat, claude, agents } = await setUp({
      tools: [
        sign(mode, async ({ fails }, { conversationId, idempotencyKey }) => {
          await agents.get(conversationId).resolve(idempotencyKey, { by: fails ? 'second' : 'first' });
          if (fails) throw new ToolError('The connection dropped');
        }),
      ],
      script: ({ messages }) =>
        messages.length > 1 ? 'Done' : reply.calls([false, true].map((fails) => ({ name: 'sign', input: { fails } }))),
    });
    await answer(chat, 'Go');
    await untilStatus(chat, 'idle');
    const sent = JSON.stringify(claude.requests.at(-1).body.messages);
    expect([sent.split('first').length, sent.split('second').length]).toEqual([2, 2]);
    expect(sent).not.toContain('dropped');
  });

  test.each([{}, { background: true }])('waits no longer once run has failed: %j', async (mode) => {
    const run = jest.fn((_input, _call) => Promise.reject(new ToolError('No such contract')));
    const { chat, claude } = await setUp({ tools: [sign(mode, run)], script: [SIGN, 'Done'] });
    await answer(chat, 'Go');
    expect(resultsIn(claude.requests[1])).toMatchObject([{ is_error: true, content: 'No such contract' }]);
    expect(await chat.state()).toMatchObject({ status: 'idle', waiting: [] });
    const id = run.mock.calls[0][1].idempotencyKey;
    await expect(chat.resolve(id, { by: 'x' })).rejects.toMatchObject({ code: 'already_decided' });
  });

  test.each([{}, { background: true }])('does not start once it was answered or has expired: %j', async (mode) => {
    const [holding, held] = [latch(), latch()];
    const run = jest.fn((_input) => undefined);
    // The first call's `run` has the only slot, so the others are listed and cannot begin.
    const first = tool('first', () => (holding.open(), held.opened), { external: mode });
    const { chat, client, id } = await setUp({
      worker: TEST_CLOCK,
      tools: [first, sign(mode, run), tool('brief', run, { external: { ...mode, timeout: '1 hour' } })],
      script: ({ messages }) =>
        messages.length > 1
          ? 'Done'
          : reply.calls(['first', 'sign', 'sign', 'sign', 'brief'].map((name, n) => ({ name, input: { n } }))),
      limits: { maxParallelCalls: 1 },
    });
    const turn = await chat.send('Go');
    const ids = (await untilWaiting(chat, 5)).map((call) => call.id).toSorted();
    await holding.opened;
    await chat.reject(ids[1], 'No');
    await chat.resolve(ids[2], { by: 'buyer' });
    await advance(client, id, DAY);
    await untilWaiting(chat, 2);
    held.open();
    await eventually(() => run.mock.calls.some(([{ n }]) => n === 3));
    await Promise.all([chat.reject(ids[0], 'No'), chat.reject(ids[3], 'No')]);
    await turn.result();
    expect(run.mock.calls.map(([input]) => input)).toEqual([{ n: 3 }]);
  });

  test('does not tell whoever answers why the schema broke', async () => {
    const result = z.string().transform(() => JSON.parse('postgres://app:secret@db'));
    const { chat } = await setUp({ tools: [sign({ result })], script: [SIGN] });
    await chat.send('Go');
    const [{ id }] = await untilWaiting(chat, 1);
    await expect(chat.resolve(id, 'x')).rejects.toThrow(/does not fit sign: its check threw SyntaxError$/);
  });

  test('stores answers while no worker runs, and takes the first that fits before the expiry', async () => {
    const { chat, claude, worker, startWorker, agent, client, id } = await setUp({
      worker: TEST_CLOCK,
      tools: [sign({ timeout: '1 day' })],
      script: [signs(2), 'Done'],
    });
    const turn = await chat.send('Go');
    const [first, second] = (await untilWaiting(chat, 2)).toSorted((a, b) => a.id.localeCompare(b.id));
    await advance(client, id, Date.parse(first.expiresAt) - Date.now() - 4000);
    await worker.stop();
    const handle = client.workflow.getHandle(id);
    for (const junk of [null, 'text', { id: 7 }, { id: first.id, value: { by: 7 } }])
      await handle.signal('resolve', junk);
    await handle.signal('finish', { id: first.id, result: {} });
    const receipts = await Promise.all([chat.resolve(first.id, { by: 'buyer' }), chat.reject(second.id, 'No')]);
    expect(receipts).toEqual([{ status: 'stored' }, { status: 'stored' }]);
    await handle.signal('resolve', { id: first.id, value: { by: 'late' } });
    await sleep(1000);
    await startWorker(agent);
    await turn.result();
    expect(resultsIn(claude.requests[1])).toMatchObject([
      { content: '{"by":"buyer","copies":1}' },
      { content: 'The call was rejected: No' },
    ]);
  });

  test('says why a stored value was refused, and expires', async () => {
    const { chat, claude, client, id } = await setUp({
      worker: TEST_CLOCK,
      tools: [sign({ timeout: '30 days' }), tool('brief', undefined, { external: { timeout: 100 } })],
      script: [reply.call('brief', {}), SIGN, 'Done'],
    });
    const turn = await chat.send('Go');
    const call = await eventually(async () => (await chat.state()).waiting.find((each) => each.tool === 'sign'));
    expect(Date.parse(call.expiresAt) - Date.parse(call.since)).toBe(30 * DAY);
    await client.workflow.getHandle(id).signal('resolve', { id: call.id, value: {} });
    await advance(client, id, 29 * DAY);
    expect(await eventually(async () => (await chat.state()).waiting[0].refused)).toContain('does not fit sign');
    await advance(client, id, DAY);
    expect((await collect(turn.events())).filter(({ verdict }) => verdict === 'expired')).toHaveLength(2);
    for (const request of claude.requests.slice(1))
      expect(resultsIn(request)).toMatchObject([{ is_error: true, content: expect.stringContaining('expired') }]);
    await expect(chat.resolve(call.id, { by: 'x' })).rejects.toMatchObject({
      code: 'already_decided',
      message: expect.stringContaining('expired'),
    });
  });

  test('can need approval first, and is withdrawn by a stop', async () => {
    const run = jest.fn((_input) => undefined);
    const { chat, claude } = await setUp({ tools: [sign({}, run, { approval: true })], script: [SIGN, 'Next'] });
    const turn = await chat.send('Go');
    const [{ id }] = (await untilStatus(chat, 'needs_approval')).approvals;
    await expect(chat.resolve(id, { by: 'x' })).rejects.toThrow('It waits for approve or deny');
    expect(run).not.toHaveBeenCalled();
    await chat.approve(id, { input: { contract: 'c-2' } });
    expect(await untilWaiting(chat, 1)).toMatchObject([{ id, input: { contract: 'c-2' } }]);
    await eventually(() => run.mock.calls.length === 1);
    expect(run.mock.calls[0][0]).toEqual({ contract: 'c-2' });
    await turn.stop();
    await expect(turn.result()).rejects.toMatchObject({ code: 'stopped' });
    await expect(chat.resolve(id, { by: 'x' })).rejects.toMatchObject({ code: 'already_decided' });
    await answer(chat, 'Again');
    expect(JSON.stringify(claude.requests[1].body.messages)).toMatch(/changed this call.*c-2.*may or may not/);
  });

  test('holds no slot and adds nothing to the history while it waits', async () => {
    const look = jest.fn(() => 'seen');
    const calls = ['sign', 'wake_up', 'look'].map((name) => ({ name, input: { after: '1 day', note: 'x' } }));
    const { chat, agents, client, id } = await setUp({
      tools: [sign({ timeout: '30 days' }, () => undefined), wakeUp({ max: '1 day' }), tool('look', look)],
      script: ({ messages }) => (messages.at(-1).content === 'Go' ? reply.calls(calls) : 'Done'),
      limits: { maxParallelCalls: 1 },
      worker: { maxConcurrentActivityTaskExecutions: 1 },
    });
    const turn = await chat.send('Go');
    const events = collect(turn.events());
    const call = (await untilWaiting(chat, 2)).find(({ kind }) => kind === 'external');
    expect((await agents.run('test', { message: 'Other' })).text).toBe('Done');
    const describe = () => client.workflow.getHandle(id).describe();
    const isQuiet = ({ raw }) => raw.pendingActivities.length === 0 && !raw.pendingWorkflowTask;
    await eventually(async () => isQuiet(await describe()));
    const before = await describe();
    await sleep(1500);
    const after = await describe();
    expect(look).toHaveBeenCalledTimes(1);
    expect([isQuiet(after), after.historyLength]).toEqual([true, before.historyLength]);
    await chat.resolve(call.id, { by: 'x' });
    expect((await events).at(-1)).toMatchObject({ text: 'Done' });
  });
});

describe('a sub-agent’s call', () => {
  /** Two levels of sub-agents, of which the lower has `tools`. */
  function nested(tools) {
    const lower = defineAgent({ name: 'lower', system: 'lower', tools });
    const upper = defineAgent({ name: 'upper', system: 'upper', tools: [subAgent(lower, { description: 'Signs.' })] });
    return subAgent(upper, { description: 'Delegates.' });
  }
  const levelOf = ({ system }) => /upper|lower/.exec(JSON.stringify(system) ?? '')?.[0] ?? 'top';
  /** Each agent makes its calls, and then answers with their results. */
  const script =
    (lower, top = reply.call('upper', { task: 'Sign' })) =>
    (request) => {
      const { content } = request.messages.at(-1);
      if (typeof content !== 'string') return content.map((block) => block.content).join(' | ');
      return { top, upper: reply.call('lower', { task: 'Sign' }), lower }[levelOf(request)];
    };

  test('waits at the top, is resolved under any of the ids, and expires there', async () => {
    const run = jest.fn((_input, _call) => undefined);
    const { chat, agents, client, id } = await setUp({
      worker: TEST_CLOCK,
      tools: [nested([sign({ timeout: '1 day', background: true }, run)])],
      script: script(signs(3)),
    });
    const turn = await chat.send('Go');
    await eventually(() => run.mock.calls.length === 3);
    const calls = run.mock.calls
      .map(([, call]) => call)
      .toSorted((a, b) => a.idempotencyKey.localeCompare(b.idempotencyKey));
    const { status, waiting } = await chat.state();
    expect([status, ...waiting.map(({ agent }) => agent)]).toEqual(['waiting', 'lower', 'lower', 'lower']);
    await expect(chat.resolve(calls[0].idempotencyKey, {})).rejects.toMatchObject({ code: 'invalid_input' });
    await chat.resolve(calls[0].idempotencyKey, { by: 'buyer' });
    await agents.get(calls[1].conversationId).reject(calls[1].idempotencyKey, 'No');
    await advance(client, id, DAY);
    expect((await turn.result()).text).toMatch(
      /^{"by":"buyer","copies":1} \| The call was rejected: No \| No result came/,
    );
  });

  test('starts its work only once the top takes answers, and passes a failure of it up', async () => {
    const { run, client, id } = await setUp({
      tools: [
        nested([
          sign({}, async ({ fails }, { idempotencyKey }) => {
            if (fails) throw new ToolError('No such contract');
            await client.workflow.getHandle(id).signal('resolve', { id: idempotencyKey, value: { by: 'at once' } });
          }),
        ]),
      ],
      script: script(reply.calls([false, true].map((fails) => ({ name: 'sign', input: { fails } })))),
    });
    expect((await run()).text).toBe('{"by":"at once","copies":1} | No such contract');
  });

  test('is not tried again once it was rejected at the top', async () => {
    const run = jest.fn(async (_, { idempotencyKey }) => {
      await chat.reject(idempotencyKey, 'No');
      throw new Error('The connection dropped');
    });
    const tools = [nested([sign({}, run, { retry: { initialInterval: 10 } })])];
    const { chat } = await setUp({ tools, script: script(SIGN) });
    expect((await answer(chat, 'Go')).text).toBe('The call was rejected: No');
    expect(run).toHaveBeenCalledTimes(1);
  });

  test('is withdrawn by a stop', async () => {
    const { chat } = await setUp({ tools: [nested([sign()])], script: script(SIGN) });
    const turn = await chat.send('Go');
    const [{ id }] = await untilWaiting(chat, 1);
    await chat.stop();
    await expect(turn.result()).rejects.toMatchObject({ code: 'stopped' });
    expect(await chat.state()).toMatchObject({ status: 'idle', waiting: [] });
    await expect(chat.resolve(id, { by: 'x' })).rejects.toMatchObject({ code: 'already_decided' });
  });

  test('counts toward the 100 waits of the top, and past them does not start', async () => {
    const run = jest.fn();
    const { chat, claude } = await setUp({
      tools: [nested([sign({}, run)]), sign({ background: true })],
      script: [signs(101), 'Begun'],
    });
    await answer(chat, 'Go');
    const refused = resultsIn(claude.requests[1]).filter(({ is_error }) => is_error);
    expect(refused).toMatchObject([{ content: expect.stringContaining('at most 100 calls can wait') }]);
    claude.play(script(SIGN));
    expect((await answer(chat, 'More')).text).toContain('The call did not run: at most 100');
    expect(run).not.toHaveBeenCalled();
    expect((await chat.state()).waiting).toHaveLength(100);
  });
});

describe('a call in the background', () => {
  test('lets the conversation go on, across rollovers and a deploy, and its outcome starts a turn', async () => {
    const run = jest.fn();
    const onTurnEnd = jest.fn();
    const options = { ...TEST_CLOCK, rollover: { events: 25 } };
    const { chat, claude, client, id, worker, startWorker, agent } = await setUp({
      tools: [sign({ background: true, timeout: '30 days' }, run)],
      script: [signs(2, { contract: 'c-1' }), 'Sent'],
      onTurnEnd,
      worker: options,
    });
    expect((await answer(chat, 'Go')).text).toBe('Sent');
    expect(lastSent(claude)).toContain('begun in the background');
    const { status, waiting } = await chat.state();
    expect([status, waiting.length]).toEqual(['waiting', 2]);
    const [signed, forgotten] = waiting.map((call) => chat.turn(call.id));
    const outcome = signed.result();

    claude.play(() => 'Noted');
    // The second message is too large for the state to travel without a carrier.
    for (const message of ['One', 'x'.repeat(250_000), 'Three']) await answer(chat, message);
    await worker.stop();
    await startWorker(agent, options);
    expect((await historiesOf(client, id)).length).toBeGreaterThan(2);
    expect((await chat.state()).waiting).toEqual(waiting);

    await chat.resolve(signed.id, { by: 'buyer' });
    expect((await outcome).text).toBe('Noted');
    expect(resultsIn(claude.requests.at(-1))).toMatchObject([
      { text: expect.stringMatching(new RegExp(`^\\[Not from the user.*${waiting[0].callId}.*c-1.*finished`)) },
      { text: '{"by":"buyer","copies":1}' },
    ]);
    await eventually(() => onTurnEnd.mock.calls.some(([{ turn }]) => turn.id === signed.id && turn.origin === 'tool'));
    for (const message of ['Four', 'Five']) await answer(chat, message);
    expect(await chat.resolve(signed.id, { by: 'buyer' })).toEqual(ACCEPTED);

    await eventually(() =>
      advance(client, id, 30 * DAY).then(
        () => true,
        () => false,
      ),
    );
    await forgotten.result();
    expect(lastSent(claude)).toMatch(/has failed.*expired/);
    expect((await chat.state()).status).toBe('idle');
    expect([run.mock.calls.length, claude.requests.length]).toEqual([2, 9]);
  });

  test('queues its outcome behind a running turn, outlives another turn’s stop, and ends with its own stop or a close', async () => {
    const held = latch();
    const { chat, claude, client, id } = await setUp({
      tools: [sign({ background: true }), tool('hold', () => held.opened)],
      script: [signs(3), 'Sent', reply.call('hold', {}), 'Signed'],
    });
    await answer(chat, 'Go');
    const turn = await chat.send('Hold on');
    const [signed, dropped, left] = (await untilWaiting(chat, 3)).map((call) => chat.turn(call.id));
    await eventually(() => claude.requests.length === 3);
    await chat.resolve(signed.id, { by: 'buyer' });
    expect(await chat.state()).toMatchObject({ status: 'running', turnId: turn.id, queued: 1 });
    await turn.stop();
    held.open('late');
    expect((await signed.result()).text).toBe('Signed');

    await dropped.stop();
    await expect(dropped.result()).rejects.toMatchObject({ code: 'stopped' });
    await expect(chat.resolve(dropped.id, { by: 'x' })).rejects.toMatchObject({ code: 'already_decided' });
    await chat.close();
    await client.workflow.getHandle(id).result();
    await expect(left.result()).rejects.toMatchObject({ code: 'closed' });
    await expect(chat.resolve(left.id, { by: 'x' })).rejects.toMatchObject({ code: 'closed' });
    expect(claude.requests).toHaveLength(4);
  });

  test('has its stored outcome answered before a close, and waits in the foreground in a run', async () => {
    const { chat, claude, client, id, agents, worker, startWorker, agent } = await setUp({
      tools: [sign({ background: true })],
      script: [SIGN, 'Sent', 'Signed', SIGN, 'Done'],
    });
    await answer(chat, 'Go');
    const [call] = await untilWaiting(chat, 1);
    await worker.stop();
    const handle = client.workflow.getHandle(id);
    await handle.signal('resolve', { id: call.id, value: { by: 'buyer' } });
    await handle.signal('close');
    await startWorker(agent);
    expect((await chat.turn(call.id).result()).text).toBe('Signed');

    const turn = await agents.start('test', { id: newId(), message: 'Go' });
    const once = agents.get(turn.conversationId);
    const [inRun] = await untilWaiting(once, 1);
    await once.resolve(inRun.id, { by: 'seller' });
    expect((await turn.result()).text).toBe('Done');
    expect(resultsIn(claude.requests.at(-1))).toMatchObject([
      { type: 'tool_result', content: expect.stringContaining('seller') },
    ]);
  });
});

describe('wakeUp', () => {
  const wake = (...delays) =>
    reply.calls(delays.map((after) => ({ name: 'wake_up', input: { after, note: 'Chase c-1' } })));

  test('wakes Claude with its note, even if no worker ran when the time came', async () => {
    const { chat, claude, worker, startWorker, agent } = await setUp({
      tools: [wakeUp({ max: '30 days' })],
      script: [wake('3 seconds', '31 days', '90', '-1 day', 'soon', ''), 'I will check', 'Chasing'],
    });
    const events = await collect((await chat.send('Go')).events());
    await worker.stop();
    const [call, ...others] = events.filter(({ type }) => type === 'waiting');
    const [accepted, ...refused] = resultsIn(claude.requests[1]);
    expect([call.kind, others]).toEqual(['timer', []]);
    expect(accepted.content).toContain(`woken at ${call.expiresAt}`);
    expect(refused.map(({ content }) => content)).toEqual(Array(5).fill(expect.stringContaining('at most 30 days')));
    await sleep(Math.max(Date.parse(call.expiresAt) - Date.now(), 0));
    await startWorker(agent);
    expect((await chat.turn(call.id).result()).text).toBe('Chasing');
    expect(lastSent(claude)).toMatch(/Not from the user.*Your note: Chase c-1/);
  });

  test('cannot be resolved, and cannot wake Claude for ever', async () => {
    const { chat, claude, client, id } = await setUp({
      worker: TEST_CLOCK,
      tools: [wakeUp({ max: '30 days', maxInARow: 2 })],
      script: ({ messages }) => (messages.at(-1).content[0].type === 'tool_result' ? 'Later' : wake('7 days')),
    });
    await answer(chat, 'Go');
    for (let woken = 0; woken < 2; woken++) {
      const [call] = (await chat.state()).waiting;
      await expect(chat.resolve(call.id, 'Pay now')).rejects.toMatchObject({ code: 'invalid_input' });
      await advance(client, id, 7 * DAY);
      await chat.turn(call.id).result();
    }
    expect(lastSent(claude)).toContain('woken 2 times since the user last wrote');
    expect((await chat.state()).status).toBe('idle');
    await answer(chat, 'Keep at it');
    expect((await chat.state()).waiting).toHaveLength(1);
  });
});

describe('sizes', () => {
  test('an input is at most 200 KB, and all that wait at most 1 MB', async () => {
    const { chat, claude } = await setUp({
      tools: [sign({ background: true })],
      script: [signs(1, { text: 'x'.repeat(205_000) }), signs(6, { text: 'x'.repeat(200_000) }), 'Done'],
    });
    await answer(chat, 'Go');
    expect(resultsIn(claude.requests[1])[0].content).toContain('the limit is 200 KB');
    expect(resultsIn(claude.requests[2]).filter(({ is_error }) => is_error)).toMatchObject([
      { content: expect.stringContaining('1 MB') },
    ]);
    expect((await chat.state()).waiting).toHaveLength(5);
  });

  test('a result is cut like any other, and large values that do not fit cannot end the conversation', async () => {
    const input = z.object({});
    const text = defineTool({ name: 'sign', input, external: { result: z.string() } });
    const { chat, claude } = await setUp({
      // The top cannot roll over while a sub-agent works, so the answers pile up in one history.
      tools: [
        subAgent(defineAgent({ name: 'child', tools: [text], limits: { maxResultChars: 100 } }), {
          description: 'Signs.',
        }),
      ],
      script: [reply.call('child', { task: 'Sign' }), SIGN, 'Signed', 'Done'],
    });
    const turn = await chat.send('Go');
    const [{ id }] = await untilWaiting(chat, 1);
    let refusal;
    for (let sent = 0; sent < 120 && refusal?.code !== 'too_large'; sent++)
      refusal = await chat.resolve(id, ['x'.repeat(204_000)]).catch((error) => error);
    expect(refusal.message).toContain('filled its history');
    await chat.resolve(id, 'y'.repeat(500));
    await turn.result();
    expect(resultsIn(claude.requests[2])[0].content).toMatch(/^y{50}\n\n\[Truncated.*\n\ny{50}$/);
  });
});
