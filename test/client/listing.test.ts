import { fault, reply } from 'durable-claude/testing';
import { eventually, setUp, stage, tool } from '../support';

test('a row says what it waits for, and a list can have several statuses and task queues', async () => {
  const calls = ['refund', 'refund', 'mail'].map((name) => ({ name, input: {} }));
  const tools = ['refund', 'mail'].map((name) => tool(name, () => 'Done', { approval: true }));
  const { chat, agents, claude, id } = await setUp({ script: [reply.calls(calls)], tools });
  const holdupIs = (wanted) =>
    eventually(async () => {
      const [row] = await agents.list({ status: ['needs_approval', 'blocked'] });
      return wanted.test(`${row?.holdup?.answers} ${row?.holdup?.reason}`);
    });
  await chat.send('Go');
  await holdupIs(/^3 (refund, mail|mail, refund)$/);
  const { approvals } = await chat.state();
  await chat.approve(approvals.find(({ tool: name }) => name === 'mail').id);
  await holdupIs(/^2 refund$/);

  claude.play(() => fault.status(401, { message: 'The key was revoked.' }));
  for (const each of (await chat.state()).approvals) await chat.approve(each.id);
  await holdupIs(/^0 .*The key was revoked/);
  // Other tests on this server encrypt their memos.
  const blank = { metadata: { encoding: Buffer.from('binary/null') } };
  const decode = async (payloads) =>
    payloads.map((each) => (String(Buffer.from(each.metadata.encoding)) === 'json/plain' ? each : blank));
  const elsewhere = (
    await stage({ dataConverter: { payloadCodecs: [{ encode: async (payloads) => payloads, decode }] } })
  ).agents;
  expect(await elsewhere.list({ status: 'blocked' })).toEqual([]);
  expect(await elsewhere.list({ status: 'blocked', everyTaskQueue: true })).toContainEqual(
    expect.objectContaining({ id }),
  );

  await chat.stop();
  await eventually(async () => (await agents.list({ status: 'idle' })).length === 1);
  expect((await agents.list())[0].holdup).toBeUndefined();
});
