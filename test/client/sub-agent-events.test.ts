import { defineAgent, subAgent } from 'durable-claude';
import { AgentClient } from 'durable-claude/client';
import { reply } from 'durable-claude/testing';
import { answer, collect, eventually, historiesOf, latch, setUp, tool } from '../support';
import { follow, grpcError, watchRequests } from './support';

const ALL = { subAgents: true };
const delegate = (name, ...ids) => reply.calls(ids.map((id) => ({ name, input: { task: id }, id })));

/** `test` gives the tasks `m1` and `m2` to `middle`, which gives each to `leaf`, which calls `dig`. */
function family(dig, worker?) {
  const leaf = defineAgent({ name: 'leaf', system: 'leaf', tools: [dig] });
  const middle = defineAgent({ name: 'middle', system: 'middle', tools: [subAgent(leaf, { description: 'Digs.' })] });
  const script = ({ system, messages }) => {
    const name = /leaf|middle/.exec(JSON.stringify(system ?? ''))?.[0] ?? 'top';
    const task = /m\d/.exec(JSON.stringify(messages[0]))?.[0];
    if (messages.length > 1) return `${name} is done`;
    if (name === 'top') return delegate('ask', 'm1', 'm2');
    return name === 'middle' ? delegate('leaf', `${task}_leaf`) : delegate('dig', `${task}_dig`);
  };
  return setUp({ tools: [subAgent(middle, { name: 'ask', description: 'Helps.' })], script, worker });
}

/** The committed events of the sub-agent that this call started, or else of the top agent. */
const outline = (events, callId?) =>
  events
    .filter(({ type, subAgent }) => subAgent?.callId === callId && type !== 'progress' && type !== 'text')
    .map(({ type }) => type)
    .join(' ');

function expectWhole(events, id) {
  const started = events.filter(({ type }) => type === 'sub_agent');
  expect(started.map((event) => event.id).sort()).toEqual(['m1', 'm1_leaf', 'm2', 'm2_leaf']);
  for (const start of started) {
    const { id: callId, agent, conversationId } = start;
    const own = events.filter(({ subAgent }) => subAgent?.callId === callId);
    const parentId = start.subAgent?.conversationId ?? id;
    for (const { subAgent } of own) expect(subAgent).toEqual({ agent, conversationId, callId, parentId });
    expect(outline(events, callId)).toBe(`step call ${agent === 'middle' ? 'sub_agent ' : ''}result step`);
    expect(own.map((event) => (event.type === 'text' ? event.text : '')).join('')).toBe(`${agent} is done`);
    const result = events.findIndex((event) => event.type === 'result' && event.id === callId);
    expect(events.indexOf(start)).toBeLessThan(events.indexOf(own[0]));
    expect(events.indexOf(own.at(-1))).toBeLessThan(result);
  }
}

test('sub-agents at any depth are seen as they work, and again after a rollover', async () => {
  const done = latch();
  const dig = tool('dig', (_, call) => (call.progress('Digging'), done.opened));
  const { chat, client, agents } = await family(dig, { rollover: { events: 20 } });
  const turn = await chat.send('Go');
  const reader = follow(turn, ALL);
  const reports = () => reader.events.filter(({ type }) => type === 'progress');
  await eventually(() => reports().length === 2, 30_000);
  expect(reports().find(({ id }) => id === 'm1_dig')).toMatchObject({
    data: 'Digging',
    subAgent: { agent: 'leaf', callId: 'm1_leaf' },
  });
  done.open('ok');
  const events = await reader.ended;
  expectWhole(events, chat.id);

  await answer(chat, 'Again');
  expect((await historiesOf(client, chat.id)).length).toBeGreaterThan(1);
  expectWhole(await collect(new AgentClient({ client }).get(chat.id).turn(turn.id).events(ALL)), chat.id);

  const start = events.find(({ type, id }) => type === 'sub_agent' && id === 'm2');
  expect(start).toMatchObject({ step: 1, tool: 'ask', agent: 'middle' });
  expect(JSON.stringify((await agents.get(start.conversationId).transcript())[0])).toContain('m2');

  const plain = await collect(turn.events());
  expect(plain.map(({ type }) => type).join(' ')).toBe('step call call result result step text');
  // As a 0.1.0 client asks.
  const request = { view: { name: 'turn', id: turn.id, eventsAfter: 0 }, offset: 0 };
  const page = JSON.stringify(await client.workflow.getHandle(chat.id).query('read', request));
  expect([page.includes('top is done'), page.includes('sub_agent')]).toEqual([true, false]);

  // Temporal answers like this once it has deleted a sub-agent.
  const describe = client.workflowService.describeWorkflowExecution.bind(client.workflowService);
  watchRequests(client, 'describeWorkflowExecution').mockImplementation((asked: any) =>
    asked.execution.workflowId === start.conversationId ? Promise.reject(grpcError(5, 'not found')) : describe(asked),
  );
  const rest = await collect(turn.events(ALL));
  expect([outline(rest), outline(rest, 'm1'), outline(rest, 'm2')]).toEqual([
    outline(events),
    outline(events, 'm1'),
    '',
  ]);
});

test("a sub-agent's approval comes once, and a stop ends the events", async () => {
  const { chat } = await family(tool('dig', () => 'ok', { approval: true }));
  const turn = await chat.send('Go');
  const reader = follow(turn, ALL);
  const approvals = () => reader.events.filter(({ type }) => type === 'approval');
  await eventually(() => approvals().length >= 2, 30_000);
  await turn.stop();
  const events = await reader.ended;
  expect(approvals().map(({ agent, subAgent }) => [agent, subAgent])).toEqual(Array(2).fill(['leaf', undefined]));
  expect(events.filter(({ type, isError }) => type === 'result' && isError)).toHaveLength(6);
});

test('a reader who leaves, or whose signal aborts, stops following every sub-agent', async () => {
  const { chat, client } = await family(tool('dig', () => 'ok', { approval: true }));
  const turn = await chat.send('Go');
  const send = client.workflowService.getWorkflowExecutionHistory.bind(client.workflowService);
  let open = 0;
  watchRequests(client, 'getWorkflowExecutionHistory').mockImplementation(
    (request) => (open++, send(request).finally(() => open--)),
  );
  for await (const event of turn.events(ALL)) if (event.type === 'approval') break;
  await eventually(() => open === 0, 5000);

  const leaving = new AbortController();
  const reader = follow(turn, { ...ALL, signal: leaving.signal });
  await eventually(() => open === 5 && reader.events.filter(({ tool }) => tool === 'dig').length === 4, 30_000);
  leaving.abort('Left');
  await expect(reader.ended).rejects.toBe('Left');
  await eventually(() => open === 0, 5000);
  await turn.stop();
});
