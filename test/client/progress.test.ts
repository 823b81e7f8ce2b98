import { EventEmitter } from 'node:events';
import { defineAgent } from 'durable-claude';
import { localChannel } from 'durable-claude/channels';
import { AgentClient } from 'durable-claude/client';
import { reply } from 'durable-claude/testing';
import { collect, eventually, historiesOf, latch, newId, setUp, sleep, stage, tool } from '../support';
import { follow, watchRequests } from './support';

const dataOf = (events, id?) =>
  events.filter((event) => event.type === 'progress' && (!id || event.id === id)).map(({ data }) => data);
const untilData = ({ events }, data, id?) =>
  eventually(() => JSON.stringify(dataOf(events, id).at(-1)) === JSON.stringify(data), 15_000);
const signalsIn = async (client, id) =>
  (await historiesOf(client, id))[0].events.flatMap(
    (event) => event.workflowExecutionSignaledEventAttributes?.signalName ?? [],
  );

const scramble = (payload) => ({ ...payload, data: Buffer.from(payload.data ?? []).map((byte) => byte ^ 0x55) });
const codec = { encode: async (all) => all.map(scramble), decode: async (all) => all.map(scramble) };

/** A turn with two running calls, `a` and `b`, whose progress the test reports for them. */
async function working({ channel, dataConverter }: any = {}) {
  const done = latch();
  const calls: any = {};
  const work = tool('work', (_, call) => ((calls[call.callId] = call), done.opened));
  const script = [reply.calls(['a', 'b'].map((id) => ({ name: 'work', input: {}, id }))), 'Done'];
  const { client, taskQueue, startWorker } = await stage({ script, dataConverter });
  await startWorker(defineAgent({ name: 'test', tools: [work] }), { channel });
  const id = newId();
  const turn = await new AgentClient({ client, taskQueue, channel }).start('test', { id, message: 'Go' });
  const reader = follow(turn);
  await reader.until('call');
  await eventually(() => calls.a && calls.b);
  const again = () => new AgentClient({ client, channel }).get(id).turn(turn.id);
  return { client, id, calls, reader, again, finish: () => (done.open('ok'), reader.ended) };
}

const down = { ...localChannel(), append: () => Promise.reject(new Error('Down')) };
const stalled = { ...localChannel(), append: () => new Promise(() => {}) };

test.each([
  ['with no channel', undefined, ['progress']],
  ['on a channel', localChannel(), []],
  ['with the channel down', down, ['progress']],
  ['with the channel stalled', stalled, ['progress']],
])('%s, readers get the latest value, and the history gets none', async (_, channel, signals) => {
  const { client, id, calls, reader, again, finish } = await working({ channel });
  const state = { page: 0 };
  calls.a.progress(state);
  await untilData(reader, { page: 0 });
  for (state.page = 1; state.page <= 1000; state.page++) calls.a.progress(state);
  await untilData(reader, { page: 1000 });
  const late = follow(again());
  await untilData(late, { page: 1000 });

  const events = await finish();
  calls.a.progress('After the end');
  await late.ended;
  expect(events.map(({ type }) => type).join(' ')).toMatch(/^step call call (progress ){2,3}result result step text/);
  expect(events[3]).toEqual({ type: 'progress', step: 1, id: 'a', tool: 'work', data: { page: 0 } });
  expect(await signalsIn(client, id)).toEqual(signals);
  expect(dataOf(await collect(again().events()))).toEqual([]);
  const [{ events: history }] = await historiesOf(client, id);
  const signalled = history.flatMap((event) => event.workflowExecutionSignaledEventAttributes?.input?.payloads ?? []);
  expect(signalled).toEqual([]);
});

test('calls that report nothing make a reader ask Temporal nothing, and add no signal', async () => {
  const { client, id, finish } = await working();
  await sleep(500);
  const spies = ['describeWorkflowExecution', 'queryWorkflow'].map((name) => watchRequests(client, name));
  // Long enough for the calls' first two heartbeats, and for two polls.
  await sleep(2500);
  expect(spies.flatMap(({ mock }) => mock.calls)).toEqual([]);
  await finish();
  expect(await signalsIn(client, id)).toEqual([]);
});

test.each(['heartbeats', 'a channel'])(
  'in %s, each call has its own values, and the codec covers them',
  async (way) => {
    const local = localChannel();
    const entries = [];
    const append = (key, entry) => (entries.push(JSON.parse(entry)), local.append(key, entry));
    const channel = way === 'a channel' ? { ...local, append } : undefined;
    const { client, id, calls, reader, finish } = await working({ channel, dataConverter: { payloadCodecs: [codec] } });
    calls.a.progress('secret a');
    calls.b.progress('secret b');
    await Promise.all([untilData(reader, 'secret a', 'a'), untilData(reader, 'secret b', 'b')]);
    const { pendingActivities } = (await client.workflow.getHandle(id).describe()).raw;
    const carried = channel
      ? entries.map(({ data }) => ({ data: Buffer.from(data, 'base64') }))
      : pendingActivities.map(({ heartbeatDetails }) => heartbeatDetails.payloads[0]);
    const secretsIn = (payloads) => payloads.filter(({ data }) => Buffer.from(data).includes('secret')).length;
    expect([secretsIn(carried), secretsIn(carried.map(scramble))]).toEqual([0, 2]);
    await finish();
  },
);

test('a value that is too large or is not JSON is dropped, and the call goes on', async () => {
  const { calls, reader, finish } = await working({ channel: localChannel() });
  const circular: any = {};
  circular.self = circular;
  for (const bad of ['x'.repeat(8192), circular, 1n, new Map(), () => {}]) calls.a.progress(bad);
  const largest = 'x'.repeat(8190);
  calls.a.progress(largest);
  await untilData(reader, largest);
  calls.a.progress(undefined);
  await untilData(reader, null);
  const events = await finish();
  expect(dataOf(events)).toEqual([largest, null]);
  expect(events.filter(({ isError }) => isError)).toEqual([]);
});

test("a retry's values replace those of the attempt that failed", async () => {
  const seen = new EventEmitter();
  const work = tool(
    'work',
    async (_, { attempt, progress }) => {
      if (attempt === 1) for (let count = 0; count < 5; count++) progress('first');
      else progress('second');
      await new Promise((resolve) => seen.once('value', resolve));
      if (attempt === 1) throw new Error('Flaky');
    },
    { retry: { initialInterval: 1 } },
  );
  const { chat } = await setUp({ tools: [work], script: [reply.call('work', {}), 'Done'] });
  const reader = follow(await chat.send('Go'));
  for (const value of ['first', 'second']) {
    await untilData(reader, value);
    seen.emit('value');
  }
  expect(dataOf(await reader.ended)).toEqual(['first', 'second']);
});

test('a run that nobody can read, and a local tool, send no signal', async () => {
  const report = (_, { progress }) => (progress('Working'), sleep(400));
  const tools = [tool('work', report), tool('quick', report, { local: true })];
  const script = [reply.call('work', {}), 'Done', reply.call('quick', {}), 'Done'];
  const { agents, client, chat } = await setUp({ tools, script });
  const id = newId();
  await agents.run('test', { id, message: 'Go' });
  const events = await collect((await chat.send('Go')).events());
  expect(events.find(({ type }) => type === 'result')).toMatchObject({ tool: 'quick', isError: false });
  expect([await signalsIn(client, id), await signalsIn(client, chat.id)]).toEqual([[], ['send']]);
});
