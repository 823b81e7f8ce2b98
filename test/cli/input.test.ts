import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { printable, shellWord } from '../../dist/cli/terminal/escape';
import { freePort } from '../../dist/dev-server/ports';
import { loadAgents } from '../../dist/worker/load-agents';
import { newId } from '../support';
import { cliFolder, oneLineError, ROOT, SHOP } from '../support/cli';

const LIBRARY = JSON.stringify(join(ROOT, 'dist/agent/index.js'));

test('--help names every command, and loads neither Temporal nor the Anthropic SDK', async () => {
  const spy = "process.on('exit', () => console.error(Object.keys(require.cache).join('\\n')));";
  const { cli } = await cliFolder({ files: { 'spy.cjs': spy } });
  const { code, stdout, stderr } = await cli(['--help'], { env: { NODE_OPTIONS: '--require ./spy.cjs' } });

  expect(code).toBe(0);
  const commands = 'run chat dev worker send watch list show approve deny stop resume upgrade close export';
  for (const command of commands.split(' ')) expect(stdout).toContain(`\n  ${command} `);
  expect(stderr).toContain('commander');
  expect(stderr).not.toMatch(/@temporalio|@anthropic-ai/);
  expect(await cli(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

test('a Temporal settings file that cannot be read is named', async () => {
  const { cli } = await cliFolder({ files: { 'broken.toml': '[profile' } });
  const { code, stderr } = await cli(['list'], { env: { TEMPORAL_CONFIG_FILE: 'broken.toml' } });
  expect([code, stderr]).toEqual([1, expect.stringMatching(/Cannot read Temporal's settings.*broken\.toml/s)]);
});

test('a wrong command line exits with 2 and one line', async () => {
  const { cli } = await cliFolder();
  const cases: [string[], RegExp][] = [
    [['lisst'], /unknown command 'lisst' \(Did you mean list\?\)/],
    [['show'], /missing required argument 'id'/],
    [['list', '--status', 'asleep'], /Allowed choices are idle, running/],
    [['run', 'Hi', '--context', '{a}'], /It is not JSON/],
    [['dev', '--port', '70000'], /Give a port from 1 to 65535/],
    [['run'], /Give a prompt/],
    [['run', 'Hi', '--agents', SHOP, '--agent', 'shp'], /Choose from: shop/],
  ];
  const results = await Promise.all(cases.map(([args]) => cli(args)));
  expect(results).toEqual(cases.map(([, pattern]) => oneLineError(2, pattern)));
});

test('a busy port, an unreachable server and an unusable file each get one line that names the cause', async () => {
  const orphan = [{ role: 'user', content: [{ type: 'tool_result', tool_use_id: 'toolu_1', content: 'x' }] }];
  const files = { 'orphan.json': JSON.stringify(orphan), 'cut.json': '{"messages": [' };
  const { cli, claude, taskQueue } = await cliFolder({ files });
  const withHistory = (file) => ['send', newId(), 'Hi', '--agent', 'a', '--task-queue', taskQueue, '--history', file];
  const busy = new URL(claude.url).port;
  const cases: [string[], RegExp, object?][] = [
    [['list'], /Cannot use Temporal at .* TEMPORAL_ADDRESS/, { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` }],
    [['list'], /Namespace nowhere is not found/, { TEMPORAL_NAMESPACE: 'nowhere' }],
    [['dev', '--port', busy], /Port \d+ is in use.* choose another port/, { TEMPORAL_ADDRESS: undefined }],
    [['show', 'nobody'], /There is no conversation "nobody"/],
    [withHistory('orphan.json'), /messages\[0\].*toolu_1/],
    [withHistory('cut.json'), /cut\.json\. It is not JSON/],
  ];
  const results = await Promise.all(cases.map(([args, , env]) => cli(args, { env })));
  expect(results).toEqual(cases.map(([, pattern]) => oneLineError(1, pattern)));
});

describe('an agents file', () => {
  const agent = (name) => `defineAgent({ name: '${name}' })`;
  const esm = `import { defineAgent } from ${LIBRARY};`;
  const cjs = `const { defineAgent } = require(${LIBRARY});`;

  test('may be TypeScript, ESM or CommonJS, with its agents exported in any way', async () => {
    const files = {
      'a.ts': `${esm} await 0; export const a: unknown = ${agent('a')}; export default a; export const n = 1;`,
      'b.mjs': `${esm} export default [${agent('b')}, ${agent('c')}];`,
      'c.cjs': `${cjs} module.exports = { d: ${agent('d')} };`,
      'd.cjs': `${cjs} module.exports = ${agent('e')};`,
    };
    const { dir } = await cliFolder({ files });
    const loader = JSON.stringify(require.resolve('../../dist/worker/load-agents'));
    const code = `Promise.all(process.argv.slice(1).map(require(${loader}).loadAgents)).then((all) =>
      console.log(all.map(({ agents }) => agents.map(({ name }) => name).join('+')).join(' ')))`;
    const names = execFileSync(process.execPath, ['-e', code, ...Object.keys(files)], { cwd: dir, encoding: 'utf8' });
    expect(names).toBe('a b+c d e\n');
  });

  test('is refused if it is missing, broken or has no agent', async () => {
    const { dir } = await cliFolder({ files: { 'none.ts': 'export const a = 1;', 'bad.ts': 'throw Error("Oops");' } });
    await expect(loadAgents(join(dir, 'absent.ts'))).rejects.toThrow('There is no agents file at');
    await expect(loadAgents(join(dir, 'bad.ts'))).rejects.toThrow(/Could not load .*bad\.ts: .*Oops/);
    await expect(loadAgents(join(dir, 'none.ts'))).rejects.toThrow('exports no agent');
  });
});

test('control characters are spelled out, and ordinary text in any script is left alone', () => {
  expect(printable('\x1b[2J\x9b1m\x07\x08\u202e')).toBe('\\u001b[2J\\u009b1m\\u0007\\u0008\\u202e');
  const ordinary = 'a\tb\n👩‍👩‍👧 שלום\u200f 日本語';
  expect(printable(ordinary)).toBe(ordinary);
});

test('a suggested command gives the shell the same words back', () => {
  const words = ['plain', 'two words', `it's "$(date)" \\ *`, 'line\nbreak \x1b[0m é'];
  const echoed = execFileSync('bash', ['-c', `printf '%s\\0' ${words.map(shellWord).join(' ')}`], { encoding: 'utf8' });
  expect(echoed.split('\0').slice(0, -1)).toEqual(words);
});
