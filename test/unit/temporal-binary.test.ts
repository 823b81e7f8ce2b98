import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const FIND = `require(${JSON.stringify(join(__dirname, '../../dist/dev-server/temporal-binary'))})
  .findTemporalBinary({ onProgress: console.warn })
  .then(console.log, (error) => { console.error(error.message); process.exitCode = 1; })`;

let home, cached;

function program(path, script = '') {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\nPATH=/usr/bin:/bin\n${script}\n`, { mode: 0o755 });
  return path;
}

/** Every test has this stand-in on PATH, so none can reach the download. `midway` runs with half the file written. */
function micromamba(midway = '') {
  program(
    join(home, 'bin/micromamba'),
    `echo "$@" "key=$ANTHROPIC_API_KEY" >> "$HOME/installs"
    while [ "$1" != --prefix ]; do shift; done
    mkdir -p "$2/bin" && printf half > "$2/bin/temporal" && chmod +x "$2/bin/temporal"
    ${midway}
    printf whole > "$2/bin/temporal"`,
  );
}

function installs() {
  return existsSync(join(home, 'installs')) ? readFileSync(join(home, 'installs'), 'utf8').trim().split('\n') : [];
}

function startFinding(env = {}) {
  const base = { HOME: home, XDG_CACHE_HOME: join(home, 'cache'), PATH: join(home, 'bin') };
  return spawn(process.execPath, ['-e', FIND], { env: { ...base, ...env }, cwd: home, detached: true });
}

async function find(env = {}) {
  const child = startFinding(env);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr)]);
  return { path: stdout.trim(), stderr: stderr.trim() };
}

beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), 'temporal binary '));
  cached = join(home, 'cache/durable-claude/temporal');
  micromamba();
});
afterEach(() => rmSync(home, { recursive: true }));

test('TEMPORAL_CLI_PATH comes before PATH, which comes before the cache', async () => {
  program(cached);
  expect(await find()).toEqual({ path: cached, stderr: '' });

  const onPath = program(join(home, 'bin/temporal'));
  expect((await find()).path).toBe(onPath);

  const configured = program(join(home, 'elsewhere/temporal'));
  expect((await find({ TEMPORAL_CLI_PATH: configured })).path).toBe(configured);
  expect(installs()).toEqual([]);
});

test.each(['missing', 'bin', 'plain-file'])('a TEMPORAL_CLI_PATH of "%s" is refused, not passed over', async (path) => {
  program(cached);
  writeFileSync(join(home, 'plain-file'), '');

  expect(await find({ TEMPORAL_CLI_PATH: path })).toEqual({
    path: '',
    stderr: expect.stringContaining(`TEMPORAL_CLI_PATH is "${path}", which is not an executable file`),
  });
});

test('a folder named temporal, or a program in the working folder, is not taken from PATH', async () => {
  program(cached);
  program(join(home, 'temporal'));
  mkdirSync(join(home, 'bin/temporal'));

  expect((await find({ PATH: `.::${join(home, 'bin')}` })).path).toBe(cached);
});

test('processes that find nothing share one install from conda-forge, which sees no key', async () => {
  micromamba('sleep 0.5');

  const results = await Promise.all([1, 2, 3].map(() => find({ ANTHROPIC_API_KEY: 'made-up' })));

  expect(results.map(({ path }) => path)).toEqual([cached, cached, cached]);
  expect(results.map(({ stderr }) => stderr).join()).toContain("Installing Temporal's dev server from conda-forge");
  expect(installs()).toEqual([expect.stringMatching(/--channel conda-forge temporalio-cli key=$/)]);
  expect(readFileSync(cached, 'utf8')).toBe('whole');
});

test('an install that was killed halfway is done again and cleared away', async () => {
  micromamba('touch "$HOME/halfway"; sleep 60');
  const interrupted = startFinding();
  while (!existsSync(join(home, 'halfway'))) await sleep(10);
  process.kill(-interrupted.pid!, 'SIGKILL');
  await once(interrupted, 'exit');
  micromamba();

  expect((await find()).path).toBe(cached);
  expect(readFileSync(cached, 'utf8')).toBe('whole');
  expect(readdirSync(dirname(cached))).toEqual(['temporal']);
});

test("a failed install gives micromamba's reason and leaves nothing in the cache", async () => {
  micromamba('echo "no space left" >&2; exit 1');

  const { path, stderr } = await find();

  expect(path).toBe('');
  expect(stderr.split('\n').at(-1)).toMatch(/^micromamba could not install .*no space left.*TEMPORAL_CLI_PATH\.$/);
  expect(readdirSync(dirname(cached))).toEqual([]);
});
