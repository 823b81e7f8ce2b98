import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent, defineTool, mcpServer, subAgent, wakeUp, workflowTool } from 'durable-claude';
import { fault, reply, startHarness } from 'durable-claude/testing';
import { z } from 'zod';
import { address, afterTest, answer, eventually, newId, tool, untilStatus, untilWaiting } from '../support';
import { newFolder } from '../support/basics';

async function harnessFor(options) {
  const harness = await startHarness({ agents: [defineAgent({ name: 'test', ...options })], address });
  afterTest(() => harness.close());
  return { ...harness, chat: harness.agents.conversation('test', { id: newId() }) };
}

const exported = async (chat) => JSON.parse(JSON.stringify(await chat.export()));
const textsOf = (turns) => turns.map(({ status, steps }) => `${status}: ${steps.at(-1)?.text ?? ''}`);

test('real tools run on the recorded calls, people decide as they did, and changed results are listed', async () => {
  let price = 5;
  const pay = jest.fn((_input) => 'paid');
  const { chat, claude, playBack } = await harnessFor({
    tools: [tool('price', () => ({ price })), tool('pay', pay, { approval: true })],
  });
  claude.play([
    reply.call('price', {}, { thinking: 'First the price.' }),
    reply.calls([1, 2].map((n) => ({ name: 'pay', input: { n } }))),
    'One paid.',
    'Bye.',
  ]);
  const turn = await chat.send('Pay both');
  const approvals = await eventually(async () => (await chat.state()).approvals.length === 2 && chat.state());
  for (const { id, input } of approvals.approvals)
    await (input.n === 1 ? chat.approve(id, { input: { n: 10 } }) : chat.deny(id, { reason: 'Twice' }));
  await turn.result();
  await answer(chat, 'Thanks');
  const recording = await exported(chat);

  pay.mockClear();
  expect((await playBack(recording)).changed).toEqual([]);
  expect(pay.mock.calls.map(([input]) => input)).toEqual([{ n: 10 }]);

  price = 6;
  const { turns, changed } = await playBack(recording);
  expect(textsOf(turns)).toEqual(['done: One paid.', 'done: Bye.']);
  expect(changed).toMatchObject([{ tool: 'price', recorded: '{"price":5}', result: '{"price":6}' }]);

  // 0.1.0 exported no decisions, so a denial is known by its result.
  pay.mockClear();
  await playBack({ messages: recording.messages });
  expect(pay).toHaveBeenCalledTimes(1);
  expect(claude.rejections).toEqual([]);
});

test('outside results, wake-ups, sub-agents and stops happen again', async () => {
  const outside = (name, background) =>
    defineTool({ name, description: 'Waits.', input: z.object({}), external: { result: z.number(), background } });
  const helper = subAgent(defineAgent({ name: 'helper' }), { description: 'Helps.' });
  const { chat, claude, advance, playBack } = await harnessFor({
    tools: [outside('ask', false), outside('sign', true), wakeUp({ max: '9 days' }), helper],
  });
  claude.play([
    reply.call('ask', {}),
    reply.call('helper', { task: 'Count' }),
    'Three',
    reply.calls([
      { name: 'sign', input: {} },
      { name: 'wake_up', input: { after: '2 days', note: 'Check' } },
    ]),
    'Sent.',
    'Signed.',
    'Awake.',
    reply.call('helper', { task: 'Wait' }),
    fault.silence(),
  ]);
  const first = await chat.send('Go');
  await chat.resolve((await untilWaiting(chat, 1))[0].id, 1);
  await first.result();
  await chat.resolve((await chat.state()).waiting.find(({ tool: name }) => name === 'sign').id, 2);
  await advance('2 days');
  const last = await chat.send('Again');
  await eventually(() => claude.requests.length === 9);
  await last.stop();
  await untilStatus(chat, 'idle');

  const { turns, changed } = await playBack(await exported(chat));
  expect(textsOf(turns)).toEqual(['done: Sent.', 'done: Signed.', 'done: Awake.', 'stopped: ']);
  expect(changed).toEqual([]);
});

test('a call that expired or was stopped is no change, and runs no more than it did', async () => {
  const pay = jest.fn();
  const waits = { description: 'Waits.', input: z.object({}) };
  const { chat, claude, advance, playBack } = await harnessFor({
    tools: [
      tool('pay', pay, { approval: { timeout: '1 day' } }),
      defineTool({ ...waits, name: 'ask', external: { timeout: '1 day' } }),
      workflowTool({ ...waits, name: 'ship', workflowType: 'ship', taskQueue: newId(), timeout: '1 day' }),
    ],
  });
  const all = () => reply.calls(['pay', 'ask', 'ship'].map((name) => ({ name, input: {} })));
  claude.play([all(), 'Too late.', all()]);
  await chat.send('Go');
  await advance('1 day');
  const last = await chat.send('Again');
  await advance('1s');
  await last.stop();
  await untilStatus(chat, 'idle');

  const { turns, changed } = await playBack(await exported(chat));
  expect(textsOf(turns)).toEqual(['done: Too late.', 'stopped: ']);
  expect(changed).toEqual([]);
  expect(pay).not.toHaveBeenCalled();
});

test("wake-ups that fire together get their own replies, and another conversation's do not fire", async () => {
  const { chat, claude, advance, playBack } = await harnessFor({ tools: [wakeUp({ max: '9 days' })] });
  const wake = (after) => ({ name: 'wake_up', input: { after, note: 'Check' } });
  claude.play([reply.calls([wake('2 days'), wake('2 days'), wake('3 days')]), 'Set.', 'One.', 'Two.']);
  await chat.send('Go');
  await advance('49 hours');

  const { turns } = await playBack(await exported(chat));
  expect(textsOf(turns).sort()).toEqual(['done: One.', 'done: Set.', 'done: Two.']);
  expect((await chat.state()).waiting).toHaveLength(1);
  await expect(playBack({ messages: [] })).rejects.toThrow('no turn to play back');
  await expect(playBack(await exported(chat), { contxt: {} } as any)).rejects.toThrow('"contxt" is unknown');
});

test('only a summary and a sub-agent are answered off the recording, and no step is skipped in silence', async () => {
  const read = jest.fn(() => 'x'.repeat(4000));
  const { claude, playBack } = await harnessFor({
    system: 'You summarise tickets.',
    tools: [tool('read', read)],
    contextWindow: 6000,
  });
  const first = { role: 'user', content: 'Go' };
  const steps = 'abcdefgh'.split('').flatMap((id) => [
    { role: 'assistant', content: [{ type: 'tool_use', id, name: 'read', input: { task: 'Go' } }] },
    { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: 'x' }] },
  ]);
  const last = { role: 'assistant', content: 'Done.' };
  const { turns } = await playBack({ messages: [first, ...steps, last] } as any);
  expect(textsOf(turns)).toEqual(['done: Done.']);
  expect(read).toHaveBeenCalledTimes(8);
  expect(JSON.stringify(claude.requests.at(-1).body)).toContain('A summary of the earlier messages.');

  const early = { role: 'assistant', content: 'Done early.' };
  await expect(playBack({ messages: [first, early, last] } as any)).rejects.toThrow('1 of its recorded steps unplayed');
});

test('a blocked turn throws its reason', async () => {
  const { playBack } = await harnessFor({
    tools: [mcpServer({ name: 'down', command: process.execPath, args: ['-e', ''] })],
  });
  const messages: any = [
    { role: 'user', content: 'Go' },
    { role: 'assistant', content: 'Done.' },
  ];
  await expect(playBack({ messages })).rejects.toMatchObject({
    code: 'blocked',
    message: expect.stringContaining('"down"'),
  });
});

test('an export is read from its path, as PowerShell writes it too, and is never garbled', async () => {
  const { playBack } = await harnessFor({});
  const file = join(newFolder(), 'incident.json');
  const json = '[{"role":"user","content":"Zoë"},{"role":"assistant","content":"Hello"}]';
  writeFileSync(file, `\ufeff${json}`, 'utf16le');
  expect((await playBack(file)).turns).toMatchObject([{ message: 'Zoë' }]);
  writeFileSync(file, json, 'latin1');
  await expect(playBack(file)).rejects.toThrow(/incident.json.*not UTF-8/);
});

test('approvals in the background are decided in their recorded places, and their outcomes are compared', async () => {
  let receipt = 'A person denied this call, says the bank';
  const pay = jest.fn((_input) => receipt);
  const { chat, claude, advance, playBack } = await harnessFor({
    tools: [tool('pay', pay, { approval: { background: true, timeout: '1 day' } })],
  });
  const pays = (...all) => reply.calls(all.map((n) => ({ name: 'pay', input: { n } })));
  claude.play([pays(1, 2, 3), 'Asked.', 'Not yet.', 'Denied.', 'Paid.', 'Expired.', pays(4), 'Asked again.']);
  await answer(chat, 'Pay');
  await answer(chat, 'Is it paid?');
  const idOf = async (n) => (await chat.state()).approvals.find(({ input }: any) => input.n === n).id;
  await chat.deny(await idOf(2));
  await chat.approve(await idOf(1));
  await advance('1 day');
  await answer(chat, 'Once more');
  const recording = await exported(chat);
  const texts = ['Asked.', 'Not yet.', 'Denied.', 'Paid.', 'Expired.', 'Asked again.'].map((text) => `done: ${text}`);

  const played = await playBack(recording);
  expect(textsOf(played.turns)).toEqual(texts);
  expect(played.changed).toEqual([]);
  expect((await played.chat.state()).approvals).toMatchObject([{ input: { n: 4 } }]);

  receipt = 'Paid twice';
  const { changed } = await playBack({ messages: recording.messages });
  expect(changed).toMatchObject([{ input: { n: 1 }, result: [{ text: 'Paid twice' }] }]);
  expect(pay.mock.calls.map(([{ n }]) => n)).toEqual([1, 1, 1]);
});
