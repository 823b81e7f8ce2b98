import { dirname, join } from 'node:path';
import { newId } from '../support';
import { cliFolder, obedient, oneLineError, SHOP } from '../support/cli';

test('replay takes ids, files and the latest, shows differences side by side, and runs no tool', async () => {
  const { cli, json, start, read, write, claude, taskQueue } = await cliFolder();
  const id = newId();
  const flags = ['--agents', SHOP, '--task-queue', taskQueue];
  await cli(['chat', '--id', id, '--context', '{"customer":"c1"}', ...flags], { input: 'call echo {"n":1}\nHi\n' });
  const exported = await json(['export', id, ...flags]);
  expect(exported).toMatchObject({ id, agent: 'shop', context: { customer: 'c1' } });
  write('old.json', JSON.stringify({ messages: exported.messages }));

  expect(await json(['replay', 'old.json', '--latest', '5', ...flags])).toMatchObject({
    same: true,
    conversations: [
      { source: 'old.json', turns: [{}, {}] },
      { source: id, turns: [{}, {}] },
    ],
  });

  claude.play((body) => obedient(JSON.parse(JSON.stringify(body).replace('{\\"n\\":1}', '{\\"n\\":\\"\\\\u001b\\"}'))));
  const { code, stdout } = await start(['replay', id, ...flags], { terminal: true }).exited;
  expect(code).toBe(1);
  expect(stdout).toMatch(/\[#+\] 2 of 2 turns/);
  expect(stdout).toMatch(/1\. echo {"n":1} +\| 1\. echo {"n":"\\u001b"}/);
  expect(stdout).toMatch(/Recorded: \d+ tokens\s+Replayed: \d+ tokens/);
  expect(read('ledger')).toBe('echo\n');

  write('empty.json', '{}');
  expect(await cli(['replay', 'empty.json', ...flags])).toEqual(oneLineError(1, /empty.json.*no list of messages/));
});

test('each turn goes to the agent that had it, one key makes one batch, and an error names its file', async () => {
  const exportOf = (id) =>
    JSON.stringify({
      id,
      agent: 'billing',
      turns: ['front', 'billing'].map((agent, index) => ({ id: agent, from: 2 * index, origin: 'user', agent })),
      messages: ['user', 'assistant', 'user', 'assistant'].map((role) => ({ role, content: 'Hi' })),
    });
  const files = { 'open.json': exportOf('open'), 'gone.json': exportOf('gone') };
  const { cli, json, claude } = await cliFolder({ files });
  const command = ['replay', '--agents', join(dirname(SHOP), 'desks.ts'), '--agent', 'billing', 'open.json'];

  expect(await cli([...command, 'gone.json'])).toEqual(oneLineError(1, /gone.json. The account is closed/));
  expect(await json([...command, '--batch'])).toMatchObject({ same: true });
  expect(claude.requests.map(({ body }) => String(body.system[0].text)).sort()).toEqual(['Billing', 'Front']);
  expect(claude.batches).toHaveLength(1);
});
