import { getEventListeners } from 'node:events';
import { reply } from 'durable-claude/testing';
import {
  afterTest,
  answer,
  callsThenDone,
  collect,
  eventually,
  historiesOf,
  messagesIn,
  setUp,
  tool,
  untilStatus,
} from '../support';

const OFTEN = { rollover: { events: 20 } };
/** Makes the state too large for one payload, so that it goes through a carrier. */
const BALLAST = 'ballast '.repeat(40_000);

const echo = (body) => `Re: ${messagesIn({ body }).at(-1).content.slice(0, 20)}`;
const statusOf = async (client, id) => (await client.workflow.getHandle(id).describe()).status.name;
const carriersIn = (histories) =>
  histories.flatMap(({ events }) =>
    events.flatMap((event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution.workflowId ?? []),
  );

test('a turn crosses runs unseen by its caller, its reader and Claude', async () => {
  const keys = [];
  const { agents, client, claude, id } = await setUp({
    tools: [tool('work', ({ step }, { idempotencyKey }) => `${keys.push(idempotencyKey) && step} done`)],
    script: callsThenDone('work', 6, { thinking: 'Next.', usage: { output_tokens: 10 } }),
    worker: OFTEN,
  });
  const turn = await agents.start('test', { id, message: 'Go' });
  const [events, result] = await Promise.all([collect(turn.events()), turn.result()]);

  expect((await historiesOf(client, id)).length).toBeGreaterThan(2);
  expect(result).toMatchObject({ text: 'Done', steps: 7, usage: { 'claude-sonnet-5-6': { output_tokens: 62 } } });
  expect(events.filter(({ type }) => type === 'result').map(({ text }) => text)).toEqual(
    [0, 1, 2, 3, 4, 5].map((step) => `${step} done`),
  );
  expect(new Set(keys).size).toBe(6);
  expect(claude.requests).toHaveLength(7);
  expect(claude.rejections).toEqual([]);
  expect(await agents.list()).toMatchObject([{ id }]);
});

test('a caller that waits through many runs piles up no listeners', async () => {
  const { run, client } = await setUp({
    tools: [tool('work', () => 'done')],
    script: callsThenDone('work', 10),
    worker: OFTEN,
  });
  const calls = jest.spyOn(client, 'withAbortSignal');
  const added = jest.spyOn(EventTarget.prototype, 'addEventListener');
  afterTest(() => jest.restoreAllMocks());
  await run();

  // Temporal's client adds a listener to a call's signal for each request, and the wait makes one for each run.
  const signals = calls.mock.calls.map(([signal]) => signal);
  const most = (count) => Math.max(...signals.map(count));
  expect(most((signal) => added.mock.contexts.filter((target) => target === signal).length)).toBeGreaterThan(3);
  expect(most((signal) => getEventListeners(signal, 'abort').length)).toBeLessThanOrEqual(1);
});

test.each([
  ['in its input', 'Hello'],
  ['through a carrier', BALLAST],
])('messages that arrive while the state moves %s are answered once, in order', async (_, first) => {
  const { chat, client, claude, id } = await setUp({ script: echo, worker: OFTEN });
  await answer(chat, first);
  const messages = Array.from({ length: 8 }, (_, index) => `message ${index}`);
  const turns = [];
  for (const message of messages) {
    turns.push(await chat.send(message, { messageId: message }));
    await chat.send('A repeat', { messageId: messages[0] });
  }
  const results = await Promise.all(turns.map((turn) => turn.result()));

  expect(results.map(({ text }) => text)).toEqual(messages.map((message) => `Re: ${message}`));
  const sent = (await chat.transcript()).filter(({ role }) => role === 'user').map(({ content }) => content);
  expect(sent).toEqual([first, ...messages]);
  expect(claude.requests).toHaveLength(9);
  await chat.close();
  await client.workflow.getHandle(id).result();
  const histories = await historiesOf(client, id);
  expect(histories.length).toBeGreaterThan(2);
  expect(carriersIn(histories).length > 0).toBe(first === BALLAST);
  for (const carrier of carriersIn(histories)) await client.workflow.getHandle(carrier).result();
});

test('decisions outlive a rollover, and one that arrives during it is answered', async () => {
  const run = jest.fn(() => 'paid');
  const { chat, client, id } = await setUp({
    tools: [tool('pay', run, { approval: true })],
    script: callsThenDone('pay', 3),
    worker: OFTEN,
  });
  const turn = await chat.send(BALLAST);
  const decided = [];
  for (let step = 0; step < 3; step++) {
    const approval = await eventually(async () => {
      // The step before has just ended, so these race with its rollover.
      for (const decision of decided) expect(await chat.approve(decision.id)).toEqual(decision);
      return (await chat.state()).approvals[0];
    });
    decided.push(await chat.approve(approval.id, { by: 'finance' }));
  }
  await turn.result();
  expect(run).toHaveBeenCalledTimes(3);
  expect((await chat.state()).decisions).toEqual(decided);
  await expect(chat.deny(decided[0].id)).rejects.toMatchObject({ code: 'already_decided' });
  expect((await historiesOf(client, id)).length).toBeGreaterThan(2);
});

test('nothing depends on a closed run, or on a warm worker', async () => {
  const { chat, client, claude, id, agent, worker, startWorker } = await setUp({ script: echo, worker: OFTEN });
  const first = await chat.send(BALLAST, { messageId: 'first' });
  for (const message of ['two', 'three']) await answer(chat, message);
  await untilStatus(chat, 'idle');
  const before = await chat.transcript();
  await worker.stop();

  const closed = (await historiesOf(client, id)).slice(0, -1);
  expect(closed.length).toBeGreaterThan(0);
  for (const { events } of closed) {
    const runId = events[0].workflowExecutionStartedEventAttributes.originalExecutionRunId;
    const workflowExecution = { workflowId: id, runId };
    await client.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution });
    const isGone = (error) => error.name === 'WorkflowNotFoundError';
    await eventually(() =>
      client.workflow
        .getHandle(id, runId)
        .describe()
        .then(() => false, isGone),
    );
  }

  await startWorker(agent);
  await answer(chat, 'four');
  expect(messagesIn(claude.requests.at(-1))).toEqual([...before, { role: 'user', content: 'four' }]);
  expect((await first.result()).text).toBe(echo({ messages: [before[0]] }));
});

describe('when a handover is interrupted', () => {
  /** Holds the first copy of a page, which keeps a carrier alive for the test to look at. */
  async function stuckHandover() {
    let release;
    let held = new Promise((resolve) => (release = resolve));
    let carrier;
    const hold = ({ info }) => ({
      inbound: {
        async execute(input, next) {
          if (info.workflowType === 'claudeAgentCarrier' && !carrier) {
            carrier = info.workflowExecution.workflowId;
            await held;
          }
          return next(input);
        },
      },
    });
    const staged = await setUp({
      tools: [tool('work', () => 'ok')],
      script: callsThenDone('work', 2),
      worker: { ...OFTEN, interceptors: { activity: [hold] } },
    });
    const turn = await staged.chat.send(BALLAST);
    return { ...staged, turn, release, carrier: await eventually(() => carrier) };
  }

  test.each(['terminate', 'cancel'])('by %s, the carrier ends too', async (how) => {
    const { client, id, carrier, release, turn } = await stuckHandover();
    await client.workflow.getHandle(id)[how]();
    await eventually(async () => (await statusOf(client, id)) !== 'RUNNING');
    release();
    await client.workflow.getHandle(carrier).result();
    await expect(turn.result()).rejects.toMatchObject({ name: 'AgentError' });
  });

  test('by the loss of the carrier, another takes over', async () => {
    const { client, carrier, release, turn, claude } = await stuckHandover();
    await client.workflow.getHandle(carrier).terminate();
    release();
    expect((await turn.result()).text).toBe('Done');
    expect(claude.requests).toHaveLength(3);
  });

  test('by a stop and a large message, both are honoured', async () => {
    const { chat, release, turn, claude } = await stuckHandover();
    claude.play(echo);
    await chat.stop();
    const next = await chat.send(`large ${BALLAST}`);
    release();
    await expect(turn.result()).rejects.toMatchObject({ code: 'stopped' });
    expect((await next.result()).text).toMatch(/^Re: large/);
  });
});

test('Temporal’s reset takes a conversation back to an earlier step', async () => {
  const { chat, client, claude, id } = await setUp({
    script: [reply.text('One', { thinking: 'First.' }), 'A wrong answer', 'A better answer', 'Three'],
  });
  await answer(chat, 'first');
  await answer(chat, 'second', { messageId: 'second' });

  const [{ events }] = await historiesOf(client, id);
  const secondRequest = events.findLast((event) => event.activityTaskScheduledEventAttributes);
  await client.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: id },
    workflowTaskFinishEventId: secondRequest.activityTaskScheduledEventAttributes.workflowTaskCompletedEventId,
    requestId: id,
    reason: 'Try that answer again',
  });

  expect((await chat.turn('second').result()).text).toBe('A better answer');
  await answer(chat, 'third');
  expect(JSON.stringify(claude.requests.at(-1).body.messages)).not.toContain('wrong');
  expect(claude.requests.at(-1).body.messages).toHaveLength(5);
  expect(claude.rejections).toEqual([]);
});
