import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { reply } from 'durable-claude/testing';
import { freePort } from '../../dist/dev-server/ports';
import { isRunning } from '../../dist/dev-server/process-identity';
import { eventually, historiesOf, newId, resultsIn } from '../support';
import { cliFolder, NO_KEY, oneLineError, ROOT, SHOP } from '../support/cli';

test('with no key and no prompt, run plays a sample from real tool results, and says so', async () => {
  const files = { 'README.md': '# Title\n\nBees keep a diary.\n', 'hive.txt': '' };
  const { cli, json, claude, leftServer } = await cliFolder({ embedded: true, files });
  const { code, stdout, stderr } = await cli(['run'], { env: NO_KEY });

  expect(code).toBe(0);
  expect(stderr).toMatch(/^No Claude credentials were found, so this is a sample task with a fake/);
  expect(stderr).toMatch(/Temporal UI: http:\/\/127\.0\.0\.1:\d+\/namespaces\/default\/workflows\/assistant-/);
  expect(stdout).toContain('Files at the top of this folder: 2 (README.md, hive.txt)');
  expect(stdout).toContain('README.md says: Bees keep a diary.');
  expect(claude.requests).toEqual([]);
  expect(leftServer()).toBeUndefined();
  expect(await json(['list'])).toMatchObject([{ agent: 'assistant', status: 'closed' }]);
});

test('the sample never answers a real conversation, and a prompt with no key is an error', async () => {
  const { cli, client, claude, taskQueue } = await cliFolder();
  const id = newId();
  const flags = ['--task-queue', taskQueue];
  expect(await cli(['send', id, 'A real question', ...flags])).toMatchObject({ code: 0 });
  const [sample, prompted] = await Promise.all([
    cli(['run', ...flags], { env: NO_KEY }),
    cli(['run', 'Hello', ...flags], { env: NO_KEY }),
  ]);

  expect(sample).toMatchObject({ code: 0, stdout: expect.stringContaining('A sample answer') });
  expect(prompted).toEqual(oneLineError(1, /Set ANTHROPIC_API_KEY/));
  const [{ events }] = await historiesOf(client, id);
  expect(events.filter((event) => event.workflowTaskStartedEventAttributes)).toEqual([]);
  expect(claude.requests).toEqual([]);
});

test('the weather example answers a prompt from standard input, with the key in .env', async () => {
  const calls = [
    { name: 'get_weather', input: { city: 'paris' } },
    { name: 'get_stock_price', input: { ticker: 'AAPL' } },
    { name: 'get_weather', input: { city: 'Atlantis' } },
  ];
  const { cli, write, claude, taskQueue } = await cliFolder({ script: [reply.calls(calls), 'Cloudy, and $200.'] });
  write(
    '.env',
    `\ufeff# Keys\r\n  \r\n\tANTHROPIC_API_KEY="${claude.apiKey}"\r\nANTHROPIC_BASE_URL=http://127.0.0.1:1\r\n`,
  );
  const args = ['run', '--agents', join(ROOT, 'examples/weather/agent.ts'), '--task-queue', taskQueue];
  const { code, stdout, stderr } = await cli(args, { input: 'Paris?\nAAPL?\n', env: NO_KEY });

  expect({ code, stdout }).toEqual({ code: 0, stdout: 'Cloudy, and $200.\n' });
  expect(stderr).toMatch(/step 1\n {2}call get_weather {"city":"paris"}\n {2}call get_stock_price .*step 2\n/s);
  expect(JSON.stringify(claude.requests[0].body.messages)).toContain('"Paris?\\nAAPL?"');
  expect(resultsIn(claude.requests[1]).map(({ content }) => content)).toEqual([
    '{"celsius":18,"sky":"cloudy","source":"sample data, not live"}',
    '{"usd":200,"source":"sample data, not live"}',
    'The sample data has no Atlantis. It has Paris, San Francisco, Tokyo.',
  ]);
});

test('the assistant stays in its folder, away from .env and .durable-claude', async () => {
  const refused = [
    ...['../outside.txt', 'out', '.env', 'alias', 'app/.env.local', '.durable-claude/notes'].map((file_path) => ({
      name: 'read',
      input: { file_path },
    })),
    { name: 'grep', input: { pattern: 'hush', path: '.env' } },
    { name: 'grep', input: { pattern: 'hush', path: '..' } },
    { name: 'write', input: { file_path: '.env', content: '' } },
  ];
  const allowed = [
    { name: 'grep', input: { pattern: 'hush' } },
    { name: 'read', input: { file_path: 'code.js' } },
  ];
  const secrets = ['../outside.txt', '.env', 'app/.env.local', '.durable-claude/notes'];
  const { cli, dir, claude } = await cliFolder({
    script: [reply.calls([...refused, ...allowed]), 'Done'],
    files: { ...Object.fromEntries(secrets.map((file) => [file, 'A=hush-secret'])), 'code.js': 'hush = process.env' },
  });
  symlinkSync('../outside.txt', join(dir, 'out'));
  symlinkSync('.env', join(dir, 'alias'));
  expect(await cli(['run', 'Look', '--task-queue', newId()])).toMatchObject({ code: 0 });

  const results = resultsIn(claude.requests[1]);
  expect(results.slice(0, refused.length).map(({ is_error }) => is_error)).toEqual(refused.map(() => true));
  expect(results.slice(refused.length).map(({ content }) => content)).toEqual([
    'code.js:1:hush = process.env',
    'hush = process.env',
  ]);
  expect(JSON.stringify(results)).not.toContain('hush-secret');
});

test('a blocked run exits at once, and the command that it names goes on to the answer', async () => {
  const { cli, taskQueue } = await cliFolder();
  const id = newId();
  const args = ['run', 'Hello', '--id', id, '--agents', SHOP, '--task-queue', taskQueue, '--json'];
  const blocked = await cli(args, { env: { ANTHROPIC_API_KEY: 'wrong-key' } });

  expect(blocked.code).toBe(1);
  expect(JSON.parse(blocked.stdout)).toMatchObject({ id, error: { code: 'blocked' } });
  expect(blocked.stderr).toMatch(`The API key is invalid. Fix that, then run: durable-claude resume ${id} --agents `);
  const resumed = await cli(['resume', id, '--agents', SHOP]);
  expect(resumed).toMatchObject({ code: 0, stdout: 'You said Hello\n' });
  expect(resumed.stderr).not.toContain('blocked');
});

test('after kill -9 leaves a server behind, resume finishes the run and repeats no finished call', async () => {
  const { start, cli, read, write, claude, leftServer } = await cliFolder({ embedded: true });
  const env = { DURABLE_CLAUDE_AGENTS: SHOP, SHOP_HEARTBEAT_TIMEOUT: '2s' };
  const run = start(['run', 'call echo; wait', '--id', 'crashed'], { env });
  await run.until('result echo');
  await eventually(() => read('ledger').includes('wait'));
  run.child.kill('SIGKILL');
  await once(run.child, 'exit');
  const server = leftServer();
  expect(isRunning(server)).toBe(true);

  write('go');
  const resumed = await cli(['resume', 'crashed'], { env });
  expect(resumed).toMatchObject({ code: 0, stdout: 'Results: {"input":{}} | {"input":{}}\n' });
  expect(read('ledger').match(/echo/g)).toHaveLength(1);
  expect(claude.requests).toHaveLength(2);
  expect(isRunning(server)).toBe(false);
});

test('dev serves other commands on the ports that it is given, until Ctrl-C', async () => {
  const { start, cli, leftServer } = await cliFolder({ embedded: true });
  const uiPort = await freePort();
  const dev = start(['dev', '--agents', SHOP, '--ui-port', String(uiPort)]);
  await dev.until('Serving shop');
  const server = leftServer();
  expect((await fetch(`http://127.0.0.1:${uiPort}`)).status).toBe(200);

  const run = await cli(['run', '--agent', 'shop', '--id', 'a b', 'Hello'], { env: NO_KEY });
  expect(run).toMatchObject({ code: 0, stdout: 'You said Hello\n' });
  expect(run.stderr).toContain(`http://127.0.0.1:${uiPort}/namespaces/default/workflows/a%20b\n`);
  dev.child.kill('SIGINT');
  expect(await dev.exited).toMatchObject({ code: 0 });
  expect(isRunning(server)).toBe(false);
});
