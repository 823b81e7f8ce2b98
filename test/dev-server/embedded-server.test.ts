import { Client, Connection } from '@temporalio/client';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { prepareDatabaseFile } from '../../dev-server/database-file';
import { startDevServer } from '../../dev-server/dev-server';
import { useEmbeddedServer } from '../../dev-server/embedded-server';
import { freePort } from '../../dev-server/ports';
import { identifyProcess, isRunning, killProcess } from '../../dev-server/process-identity';
import { findTemporalBinary } from '../../dev-server/temporal-binary';

// A command as the CLI runs one: it holds the server until Ctrl-C.
const COMMAND = `require(${JSON.stringify(join(__dirname, '../../dist/dev-server/embedded-server'))})
  .useEmbeddedServer({ dir: process.argv[1] })
  .then((server) => {
    process.on('SIGINT', () => server.release().then(() => process.exit()));
    process.stdin.resume();
    console.log(server.address);
  })`;

let binary, scratch, dir, cleanUps;

beforeAll(async () => {
  binary = await findTemporalBinary();
}, 300_000);

beforeEach(async () => {
  scratch = mkdtempSync(join(tmpdir(), 'embedded server '));
  dir = join(scratch, '.durable-claude');
  cleanUps = [];
  // Keeps these servers off the usual ports, where a developer's own tools would find them.
  await Promise.allSettled([occupy(7233), occupy(8233)]);
});

afterEach(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
  rmSync(scratch, { recursive: true, force: true });
});

async function occupy(port = 0) {
  const listener = createServer().listen(port, '127.0.0.1');
  await once(listener, 'listening');
  cleanUps.push(() => once(listener.close(), 'close'));
  return listener.address().port;
}

async function devServer(options = {}) {
  const server = await startDevServer(options);
  cleanUps.push(() => server.stop());
  return server;
}

async function use(options = {}) {
  const server = await useEmbeddedServer({ dir, ...options });
  cleanUps.push(() => server.release());
  return server;
}

async function command(env = {}) {
  const child = spawn(process.execPath, ['-e', COMMAND, dir], {
    env: { PATH: process.env.PATH, TEMPORAL_CLI_PATH: binary, ...env },
    stdio: ['pipe', 'pipe', 'inherit'],
    detached: true,
  });
  const exited = once(child, 'exit');
  cleanUps.push(() => child.kill('SIGKILL'));
  const [address] = await once(createInterface(child.stdout), 'line');
  const server = savedServer();
  cleanUps.push(() => killProcess(server));
  // A terminal signals the whole process group.
  const signal = (name) => process.kill(-child.pid!, name) && exited;
  return { address, server, signal };
}

function savedServer() {
  return JSON.parse(readFileSync(join(dir, 'server.json'), 'utf8')).server;
}

/** The client does not retry, so a server that is not ready fails the test. */
async function withClient(address, action) {
  const connection = await Connection.connect({ address, interceptors: [] });
  try {
    return await action(new Client({ connection }));
  } finally {
    await connection.close();
  }
}

function startWorkflow(address, workflowId) {
  const searchAttributes = { ClaudeAgentName: ['support'], ClaudeAgentStatus: ['running'] };
  return withClient(address, ({ workflow }) => workflow.start('any', { workflowId, taskQueue: 'q', searchAttributes }));
}

function statusOf(address, workflowId) {
  return withClient(address, async ({ workflow }) => (await workflow.getHandle(workflowId).describe()).status.name);
}

describe('a dev server', () => {
  test('takes workflows with our search attributes as soon as it resolves, and keeps them 30 days', async () => {
    const { address, uiUrl } = await devServer();

    await startWorkflow(address, 'first');
    const { config } = await withClient(address, (client) =>
      client.workflowService.describeNamespace({ namespace: 'default' }),
    );

    expect(address).toMatch(/^127\.0\.0\.1:\d+$/);
    expect(uiUrl).toBeUndefined();
    expect(Number(config.workflowExecutionRetentionTtl.seconds)).toBe(30 * 24 * 60 * 60);
  });

  test('comes back on the same file and port after kill -9', async () => {
    const dbFile = join(scratch, 'new folder/temporal.db');
    const first = await devServer({ dbFile });
    await startWorkflow(first.address, 'kept');

    process.kill(first.pid, 'SIGKILL');
    const second = await devServer({ dbFile, port: first.port });

    expect(await statusOf(second.address, 'kept')).toBe('RUNNING');
  });

  test('limits ids as production does, in memory and on every start of a new file', async () => {
    const dbFile = join(scratch, 'temporal.db');
    await (await devServer({ dbFile })).stop();

    for (const { address } of [await devServer(), await devServer({ dbFile })]) {
      await startWorkflow(address, 'x'.repeat(255));
      // The server counts bytes.
      await expect(startWorkflow(address, 'é'.repeat(128))).rejects.toMatchObject({
        cause: { message: expect.stringMatching(/length exceeds limit/i) },
      });
    }
  });

  test('applies the dynamic config that it is given', async () => {
    const { address } = await devServer({ dynamicConfig: { 'limit.maxIDLength': 100 } });

    await expect(startWorkflow(address, 'x'.repeat(101))).rejects.toMatchObject({
      cause: { message: expect.stringMatching(/length exceeds limit/i) },
    });
  });

  test('stops without waiting for a poller', async () => {
    const server = await devServer();

    await withClient(server.address, async ({ connection, workflowService }) => {
      const queue = { namespace: 'default', taskQueue: { name: 'idle' } };
      const poll = connection
        .withDeadline(Date.now() + 70_000, () =>
          workflowService.pollWorkflowTaskQueue({ ...queue, identity: 'poller' }),
        )
        .catch((error) => error.message);
      while ((await workflowService.describeTaskQueue(queue)).pollers.length === 0) await sleep(10);
      await server.stop();

      expect(identifyProcess(server.pid)).toBeUndefined();
      expect(await poll).toContain('UNAVAILABLE');
    });
  });

  test.each(['port', 'uiPort'])('refuses a busy %s in one line', async (option) => {
    const port = await occupy();

    await expect(devServer({ [option]: port })).rejects.toThrow(
      new RegExp(`^Port ${port} is in use\\. .*choose another port.*$`),
    );
  });

  test('starts again if it dies as it starts, as it does when it loses a port', async () => {
    const script = join(scratch, 'temporal');
    writeFileSync(script, `#!/bin/sh\nmkdir "$0.ran" && sleep 0.2 && exit 2\nexec "${binary}" "$@"\n`, { mode: 0o755 });
    const { restore } = jest.replaceProperty(process, 'env', { ...process.env, TEMPORAL_CLI_PATH: script });
    const { address } = await devServer().finally(restore);
    await startWorkflow(address, 'first');

    expect(existsSync(`${script}.ran`)).toBe(true);
    expect(await statusOf(address, 'first')).toBe('RUNNING');
  });

  test('sets aside a database whose creation was cut short', async () => {
    const dbFile = join(scratch, 'temporal.db');
    prepareDatabaseFile(dbFile);
    writeFileSync(dbFile, '');

    const { address } = await devServer({ dbFile });
    await startWorkflow(address, 'first');

    expect(await statusOf(address, 'first')).toBe('RUNNING');
  });

  test('names a damaged database and leaves it alone', async () => {
    const dbFile = join(scratch, 'temporal.db');
    writeFileSync(dbFile, 'Not SQLite.');

    await expect(devServer({ dbFile })).rejects.toThrow(/^.*stopped as it started.*temporal\.db\)$/);
    expect(readFileSync(dbFile, 'utf8')).toBe('Not SQLite.');
  });
});

describe("a folder's embedded server", () => {
  test('takes free ports when the usual ones are busy, serves the UI and keeps its data out of git', async () => {
    const { address, uiUrl } = await use();

    expect(address).not.toBe('127.0.0.1:7233');
    expect(uiUrl).not.toBe('http://127.0.0.1:8233');
    // The UI makes its own connection to the server, a moment after both are up.
    let namespaces;
    while (!(namespaces = await fetch(`${uiUrl}/api/v1/namespaces`)).ok) await sleep(50);
    expect(await namespaces.text()).toContain('"default"');
    expect(readFileSync(join(dir, '.gitignore'), 'utf8')).toBe('*\n');
  });

  test('is shared by commands that start at once, and stays up until the last gets Ctrl-C', async () => {
    const commands = await Promise.all([command(), command(), command()]);
    const [{ address, server }] = commands;
    expect(commands.map((each) => each.server.pid)).toEqual([server.pid, server.pid, server.pid]);

    for (const [index, { signal }] of commands.entries()) {
      await startWorkflow(address, `run-${index}`);
      await signal('SIGINT');
    }

    expect(isRunning(server)).toBe(false);
  });

  test('outlives the command that started it, and a second release of one use', async () => {
    const starter = await command();
    const [brief, lasting] = [await use(), await use()];

    await starter.signal('SIGINT');
    await brief.release();
    await brief.release();
    expect(isRunning(starter.server)).toBe(true);

    await lasting.release();
    expect(isRunning(starter.server)).toBe(false);
  });

  test('is adopted and stopped by the next command after kill -9 of the first', async () => {
    const killed = await command();
    await killed.signal('SIGKILL');

    const next = await use();
    expect(savedServer().pid).toBe(killed.server.pid);

    await next.release();
    expect(isRunning(killed.server)).toBe(false);
  });

  test('starts again on the same data after kill -9 of both, sparing a process that got the old pid', async () => {
    const killed = await command();
    await startWorkflow(killed.address, 'kept');
    await killed.signal('SIGKILL');
    await killProcess(killed.server);
    const bystander = spawn('sleep', ['60']);
    cleanUps.push(() => bystander.kill());
    const stateFile = join(dir, 'server.json');
    writeFileSync(stateFile, readFileSync(stateFile, 'utf8').replace(/"pid": \d+/g, `"pid": ${bystander.pid}`));

    const next = await use();
    const server = savedServer();
    expect(await statusOf(next.address, 'kept')).toBe('RUNNING');
    await next.release();

    expect(isRunning(server)).toBe(false);
    expect(identifyProcess(bystander.pid)).toBeDefined();
  });

  test('refuses a port that is busy, or that differs from the one in use by another command', async () => {
    const busy = await occupy();
    await expect(use({ port: busy })).rejects.toThrow(`Port ${busy} is in use.`);

    const other = await command();
    const port = await freePort();
    await expect(use({ port })).rejects.toThrow(`already on port ${other.server.port}, not ${port}.`);

    await other.signal('SIGKILL');
    expect((await use({ port })).address).toBe(`127.0.0.1:${port}`);
    expect(isRunning(other.server)).toBe(false);
  });

  test('is not shared with a copy of the folder', async () => {
    const original = await use();
    const copy = join(scratch, 'copy');
    cpSync(join(dir, 'server.json'), join(copy, 'server.json'));

    expect((await use({ dir: copy })).address).not.toBe(original.address);
  });

  test('is stopped even if its folder was deleted', async () => {
    const embedded = await use();
    const server = savedServer();
    rmSync(dir, { recursive: true, maxRetries: 5 });

    await embedded.release();

    expect(isRunning(server)).toBe(false);
  });

  test("gets none of the command's Claude or Temporal settings", async () => {
    const recorder = join(scratch, 'temporal');
    writeFileSync(recorder, `#!/bin/sh\nenv > "$0.env"\nexec "${binary}" "$@"\n`, { mode: 0o755 });
    const settings = { ANTHROPIC_API_KEY: 'made-up', CLAUDE_SETTING: 'made-up', TEMPORAL_API_KEY: 'made-up' };

    await command({ ...settings, TEMPORAL_CLI_PATH: recorder, UNRELATED: 'kept' });

    const environment = readFileSync(`${recorder}.env`, 'utf8');
    expect(environment).toContain('UNRELATED=kept');
    expect(environment).not.toContain('made-up');
  });
});
