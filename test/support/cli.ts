// Runs the built CLI as a child process, in a folder of its own.
import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { reply } from 'durable-claude/testing';
import { shellWord } from '../../dist/cli/terminal/escape';
import { killProcess } from '../../dist/dev-server/process-identity';
import { address, afterTest, eventually, stage } from '.';

export const ROOT = join(__dirname, '..', '..');
export const MAIN = join(ROOT, 'dist', 'cli', 'main.js');
export const SHOP = join(ROOT, 'test', 'fixtures', 'cli', 'shop.ts');

/** Makes the calls that a message such as `call echo {"a":1}; wait` lists, repeats their results, and echoes the rest. */
export function obedient({ messages }) {
  const { content } = messages.at(-1);
  const blocks = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
  const text = blocks.findLast(({ type }) => type === 'text')?.text;
  if (text === undefined) return `Results: ${blocks.map((block) => block.content).join(' | ')}`;
  if (!text.startsWith('call ')) return `You said ${text}`;
  const calls = text.slice('call '.length).split('; ');
  return reply.calls(
    calls.map((call) => call.split(/ (.*)/)).map(([name, input = '{}']) => ({ name, input: JSON.parse(input) })),
  );
}

/** With `embedded`, the CLI has no Temporal settings. Otherwise it is pointed at the tests' shared server. */
export async function cliFolder({ script = obedient, embedded = false, files = {} }: any = {}) {
  const staged = await stage({ script });
  const parent = realpathSync(mkdtempSync(join(tmpdir(), 'cli-test-')));
  const dir = join(parent, 'work');
  const read = (file) => (existsSync(join(dir, file)) ? readFileSync(join(dir, file), 'utf8') : '');
  const write = (file, content = '') => {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    writeFileSync(join(dir, file), content);
  };
  const leftServer = () => JSON.parse(read('.durable-claude/server.json') || '{}').server;
  mkdirSync(dir);
  for (const [file, content] of Object.entries<any>(files)) write(file, content);
  afterTest(async () => {
    if (leftServer()) await killProcess(leftServer());
    // A command under a pseudo-terminal outlives the kill for a moment, and may still write here.
    await rm(parent, { recursive: true, force: true, maxRetries: 10 });
  });

  const baseEnv = {
    ...staged.claude.env(process.env),
    TEMPORAL_CONFIG_FILE: join(parent, 'absent.toml'),
    TEMPORAL_ADDRESS: embedded ? undefined : address,
    DURABLE_CLAUDE_AGENTS: undefined,
    npm_execpath: undefined,
    // Loading extra certificates slows every start, and all traffic here is on loopback.
    NODE_EXTRA_CA_CERTS: undefined,
  };

  /** With `terminal`, util-linux's `script` gives it a pseudo-terminal, and all of its output is in `stdout`. */
  function start(args, { env = {}, terminal = false }: any = {}) {
    const command = [process.execPath, MAIN, ...args];
    const [program, ...rest] = terminal
      ? ['script', '-qec', `exec ${command.map(shellWord).join(' ')}`, '/dev/null']
      : command;
    const child = spawn(program, rest, { cwd: dir, env: { ...baseEnv, ...env } });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'])
      child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
    child.stdin.on('error', () => {});
    const exited = new Promise<any>((resolve) => child.once('close', (code) => resolve({ code, ...output })));
    afterTest(() => (child.kill('SIGKILL'), exited));

    let seen = 0;
    /** Waits for text that comes after whatever was last waited for. */
    const until = async (text) => {
      const stream = terminal ? 'stdout' : 'stderr';
      await eventually(() => output[stream].includes(text, seen) || child.exitCode !== null);
      expect(output[stream].slice(seen)).toContain(text);
      seen = output[stream].indexOf(text, seen) + text.length;
    };
    return { child, output, exited, until, type: (text) => child.stdin.write(text) };
  }

  function cli(args, { input = '', ...options }: any = {}) {
    const { child, exited } = start(args, options);
    child.stdin.end(input);
    return exited;
  }

  /** What a command that must succeed prints with `--json`. */
  async function json(args, options?) {
    const result = await cli([...args, '--json'], options);
    expect(result).toMatchObject({ code: 0 });
    return JSON.parse(result.stdout);
  }
  return { ...staged, dir, read, write, leftServer, start, cli, json };
}

export const NO_KEY = { ANTHROPIC_API_KEY: undefined };

/** The whole outcome of a command that fails with one line. */
export const oneLineError = (code, pattern) => ({
  code,
  stdout: '',
  stderr: expect.stringMatching(new RegExp(`^error: .*${pattern.source}.*\n$`)),
});
