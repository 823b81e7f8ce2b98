import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { isRunning, killProcess } from '../../dist/dev-server/process-identity';
import { address, afterTest, eventually } from '../support';
import { cliFolder, SHOP } from '../support/cli';

const onLinux = process.platform === 'linux' ? test : test.skip;
const env = { DURABLE_CLAUDE_AGENTS: SHOP, SHOP_HEARTBEAT_TIMEOUT: '2s' };
const lastLine = ({ stderr }) => stderr.trim().split('\n').at(-1);

async function inMidCall(args, input = '') {
  const folder = await cliFolder({ embedded: true });
  const command = folder.start([...args, '--id', 'cut'], { env });
  command.type(input);
  await eventually(() => folder.read('ledger').includes('wait'));
  return { ...folder, command };
}

test('when the embedded server dies, run says so, and the command that it names goes on to the answer', async () => {
  const { command, cli, write, leftServer } = await inMidCall(['run', 'call wait']);
  await killProcess(leftServer());

  await command.until('embedded Temporal server');
  const ended = await command.exited;
  expect(ended.code).toBe(1);
  expect(lastLine(ended)).toMatch(
    /^error: The embedded Temporal server has stopped\. .*server\.log.* To go on: durable-claude resume cut --agents /,
  );
  write('go');
  expect(await cli(['resume', 'cut'], { env })).toMatchObject({ code: 0, stdout: 'Results: {"input":{}}\n' });
});

onLinux('when the embedded server cannot write, chat says so, and goes on once it can', async () => {
  const { command, cli, write, leftServer } = await inMidCall(['chat'], 'call wait\n');
  const server = leftServer();
  // The database is already longer than this, and the log is not.
  execFileSync('prlimit', [`--pid=${server.pid}`, '--fsize=100000']);
  write('go');

  await command.until('embedded Temporal server');
  const ended = await command.exited;
  expect(ended.code).toBe(1);
  expect(lastLine(ended)).toMatch(/cannot write to .*temporal\.db .*disk.* To go on: durable-claude chat .*--id cut/);
  expect(isRunning(server)).toBe(false);
  expect(await cli(['chat', '--id', 'cut'], { env })).toMatchObject({ code: 0, stdout: 'Results: {"input":{}}\n' });
});

test('while your own server is out of reach, run says that it waits, and then goes on', async () => {
  const { start, read, write, taskQueue } = await cliFolder();
  const [host, port] = address.split(':');
  const sockets = [];
  let isUp = true;
  const link = createServer((socket) => {
    if (!isUp) return void socket.destroy();
    sockets.push(socket);
    pipeline(socket, connect(Number(port), host), socket, () => {});
  });
  await once(link.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => void link.close());
  const linked = `127.0.0.1:${(link.address() as AddressInfo).port}`;
  const run = start(['run', 'call wait', '--task-queue', taskQueue], { env: { ...env, TEMPORAL_ADDRESS: linked } });
  await eventually(() => read('ledger').includes('wait'));

  isUp = false;
  for (const socket of sockets) socket.destroy();
  await run.until(`Temporal at ${linked} does not answer`);
  isUp = true;
  write('go');
  expect(await run.exited).toMatchObject({ code: 0, stdout: 'Results: {"input":{}}\n' });
});
