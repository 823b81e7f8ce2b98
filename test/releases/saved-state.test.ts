// The second promise: today's code goes on from the state that a release saved at a rollover.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { defineAgent } from 'durable-claude';
import { collect, eventually, newId, stage, tool } from '../support';

const decode = ({ payloads }) => JSON.parse(Buffer.from(payloads[0].data, 'base64').toString());

/** The input of a recorded conversation's last run, and the pages of state that this run got from its carrier. */
function recorded(file) {
  const { events } = JSON.parse(gunzipSync(readFileSync(join(__dirname, '..', 'histories', file))).toString());
  const results = events.flatMap((event) => event.activityTaskCompletedEventAttributes?.result ?? []).map(decode);
  return {
    input: decode(events[0].workflowExecutionStartedEventAttributes.input),
    pages: results.filter((result) => 'size' in result),
  };
}

/** Gives a carrier the pages that the release's run would have served it. */
const servingPages =
  (pages) =>
  ({ info }) => ({
    inbound: { execute: (input, next) => (info.workflowType === 'claudeAgentCarrier' ? pages.shift() : next(input)) },
  });

test.each([
  ['in its input', '0.1.0/largest-inline-state/2.json.gz', 'inline'],
  ['by a carrier', '0.1.0/smallest-carried-state/3.json.gz', 'carrierId'],
])('a turn that 0.1.0 handed over %s is finished, with all that it knew', async (_, file, form) => {
  const { input, pages } = recorded(file);
  expect(Object.keys(input.handover.state)).toEqual([form]);
  const { agents, client, claude, taskQueue, startWorker } = await stage({ script: ['Paid', 'Three'] });
  const pay = jest.fn();
  const agent = defineAgent({ name: 'recorded', system: 'A later prompt.', tools: [tool('pay', pay)] });
  await startWorker(agent, { interceptors: { activity: [servingPages(pages)] } });

  const id = newId();
  if (form === 'carrierId') {
    const workflowId = (input.handover.state.carrierId = newId());
    // The carrier stays for as long as the workflow that it names is open. No worker ever takes this one.
    const source = await client.workflow.start('earlierRun', { workflowId: newId(), taskQueue: newId() });
    const args = [{ workflowId: source.workflowId, runId: source.firstExecutionRunId }];
    const carrier = await client.workflow.start('claudeAgentCarrier', { workflowId, taskQueue, args });
    await eventually(async () => (await carrier.query('read', { view: { name: 'snapshot' }, offset: 0 })).size > 0);
  }
  const handle = await client.workflow.start('claudeAgent', { workflowId: id, taskQueue, args: [input] });
  // It had been told to close, so it ends by itself.
  const { usage } = await handle.result();

  const chat = agents.conversation('recorded', { id, context: { tenant: 'first' } });
  const results = [];
  for (const messageId of ['first', 'second', 'third']) results.push(await chat.turn(messageId).result());
  expect(results).toMatchObject([
    { text: 'One', steps: 1 },
    { text: 'Paid', steps: 2, cost: expect.any(Number) },
    { text: 'Three', steps: 1 },
  ]);
  expect(await chat.turns()).toMatchObject([
    { id: 'first', status: 'done', usage: results[0].usage, steps: [{ text: 'One' }] },
    { id: 'second', status: 'done', steps: [{ number: 1, calls: [{ result: expect.anything() }] }, { text: 'Paid' }] },
    { id: 'third', status: 'done', steps: [{ text: 'Three' }] },
  ]);
  const outputTokens = (each) => each['claude-sonnet-5-6'].output_tokens;
  expect(outputTokens(usage)).toBe(results.reduce((sum, result) => sum + outputTokens(result.usage), 0));
  expect((await chat.state()).decisions).toMatchObject([{ tool: 'pay', verdict: 'approved', by: 'finance' }]);
  expect((await collect(chat.turn('second').events())).map(({ type }) => type).join(' ')).toBe(
    'step text call approval decision result step text',
  );

  const { system, container, messages } = claude.requests[0].body;
  expect({ system, container }).toEqual({ system: 'The prompt that was pinned.', container: 'container_1' });
  expect(messages).toMatchObject([
    { content: 'First' },
    { content: [{ type: 'thinking' }, { text: 'One' }] },
    { content: 'Second' },
    { content: [{ text: 'Paying.' }, { id: 'large' }] },
    { content: [{ tool_use_id: 'large', content: expect.stringMatching(/^x{195053,}$/) }] },
  ]);
  expect(claude.rejections).toEqual([]);
  expect(pay).not.toHaveBeenCalled();
});
