import { join } from 'node:path';
import { eventually, newId, untilStatus } from '../support';
import { cliFolder, NO_KEY, oneLineError, ROOT } from '../support/cli';

jest.setTimeout(240_000);
const ACME = ['--context', '{"tenant":"acme"}'];

async function officeFolder() {
  const folder = await cliFolder();
  for (const tenant of ['acme', 'globex']) folder.claude.client(`key-of-${tenant}`);
  const flags = ['--agents', join(ROOT, 'test/fixtures/cli/office.ts'), '--task-queue', folder.taskQueue];
  return { ...folder, flags, id: newId() };
}

test('a run says how to answer its calls, and other commands do', async () => {
  const { start, cli, json, agents, claude, flags, id, taskQueue } = await officeFolder();
  const prompt = 'call sign; ask; pay {"euros":900}';
  const run = start(['run', prompt, '--id', id, ...ACME, ...flags], { env: NO_KEY });
  await run.until(`To resolve: durable-claude resolve ${id} `);
  const chat = agents.get(id);
  const { waiting } = await eventually(async () => {
    const state = await chat.state();
    return state.waiting.length === 2 && state.approvals.length === 1 && state;
  });
  const sign = waiting.find(({ tool }) => tool === 'sign').id;

  const [ambiguous, unfit, badEdit] = await Promise.all([
    cli(['resolve', id]),
    cli(['resolve', id, sign, '--value', 'null']),
    cli(['approve', id, '--input', '{"euros":"all"}']),
  ]);
  expect(ambiguous).toEqual(oneLineError(2, /Several calls wait/));
  expect(unfit).toEqual(oneLineError(1, /expected object, received null/));
  expect(badEdit).toEqual(oneLineError(1, /euros/));
  expect(await json(['approve', id, '--input', '{"euros":90}'])).toMatchObject({ input: { euros: 90 } });
  await eventually(async () => (await agents.list({ status: 'waiting' })).length === 1);
  const [shown, listed] = await Promise.all([
    cli(['show', id]),
    json(['list', '--status', 'waiting', '--task-queue', taskQueue]),
  ]);
  expect(listed).toMatchObject([{ id }]);
  expect(shown.stdout).toMatch(/Status +waiting\n.*approved pay .*edited to {"euros":90}/s);
  expect(shown.stdout).toMatch(/Waiting +sign, expires at \S+: {}\n +Its last result was refused: .*\n +To resolve: /);

  expect(await json(['resolve', id, sign, '--value', '{"by":"Kim"}'])).toMatchObject({ id, idempotencyKey: sign });
  expect(await cli(['reject', id, '--reason', 'No idea'])).toMatchObject({ code: 0 });
  const { code, stdout } = await run.exited;
  expect({ code, stdout }).toEqual({
    code: 0,
    stdout: expect.stringMatching(/{"by":"Kim"} \| .*No idea \| .*Paid 90\n/s),
  });
  expect(claude.requests.map(({ apiKey }) => apiKey)).toEqual(['key-of-acme', 'key-of-acme']);
});

test('with no worker running, a result is stored, and the agent and context are changed', async () => {
  const { cli, json, claude, flags, id } = await officeFolder();
  const chatted = await cli(['chat', '--id', id, ...ACME, ...flags], { input: 'call ship\n' });
  expect(chatted.stderr).toMatch(/waiting for ship in the background\n.*To resolve: .*Calls still wait/s);
  const [edit, wrong] = await Promise.all([
    cli(['approve', id, '--input', '{}']),
    cli(['resolve', id, 'no-such-call', ...flags]),
  ]);
  expect(edit).toEqual(oneLineError(1, /Only a running worker can check an edited input/));
  expect(wrong).toEqual(oneLineError(1, /No call with that id/));
  expect(await json(['resolve', id, '--value', '"Delivered"', ...flags])).toMatchObject({ status: 'stored' });
  expect(await cli(['resume', id, ...flags])).toMatchObject({ code: 0, stdout: 'You said Delivered\n' });

  const change = ['--to', 'legal', '--context', '{"tenant":"globex"}'];
  expect(await json(['upgrade', id, ...change, ...flags])).toEqual({ id, changed: true });
  const again = await cli(['chat', '--id', id, '--agent', 'office', ...flags], { input: 'Hello\n' });
  expect(again).toMatchObject({ code: 0, stdout: 'You said Hello\n', stderr: expect.stringContaining(`legal: ${id}`) });
  expect(claude.requests.at(-1).apiKey).toBe('key-of-globex');
});

test('a run that has handed off is joined by repeating it', async () => {
  const { cli, claude, flags, id } = await officeFolder();
  const command = ['run', 'call hand_off_to_legal', '--id', id, ...ACME, ...flags];
  const first = await cli(command);
  expect(first).toMatchObject({ code: 0, stderr: expect.stringContaining('handed off to legal') });
  expect(await cli(command)).toMatchObject({ code: 0, stdout: first.stdout });
  expect(claude.requests).toHaveLength(2);
});

const onLinux = process.platform === 'linux' ? test : test.skip;

onLinux('in a terminal, chat asks for results inline, and shows a turn that comes at the prompt', async () => {
  const { start, agents, claude, flags, id } = await officeFolder();
  const { type, until, exited } = start(['chat', '--id', id, ...ACME, ...flags], { terminal: true });
  const chat = agents.get(id);
  const exchange = async (line, ...expected) => {
    type(`${line}\r`);
    for (const text of expected) await until(text);
  };
  await until('> ');

  await exchange('call sign', 'Result?');
  await exchange('Kim', 'expected object', 'Result?');
  await exchange('{"by":"Kim","by":"Lee"}', 'is given twice', 'Result?');
  await exchange('{"by":"Kim"}', 'Results: {"by":"Kim"}', 'done');
  await exchange('call ask', 'Result?');
  await exchange('42', 'Results: 42', 'done');
  await exchange('call ask', 'Result?');
  await exchange('/reject Ask later', 'Results: The call was rejected: Ask later', 'done');
  await exchange('call ask', 'Result?');
  await exchange('', 'To resolve: ');
  await chat.resolve((await chat.state()).waiting[0].id, 'From elsewhere');
  await until('Results: From elsewhere');
  await until('done');

  await exchange('call ship; ship', 'done', '> ');
  const { waiting } = await untilStatus(chat, 'waiting');
  for (const [index, call] of waiting.entries()) await chat.resolve(call.id, `Parcel ${index}`);
  await until('You said Parcel 0');
  await until('You said Parcel 1');
  await until('> ');
  type('\x04');
  expect(await exited).toMatchObject({ code: 0 });
  expect(claude.requests).toHaveLength(12);
});
