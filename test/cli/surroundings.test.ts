import { once } from 'node:events';
import { createServer } from 'node:net';
import { afterTest, newId } from '../support';
import { cliFolder, SHOP } from '../support/cli';

test('with a proxy in the environment, the embedded server is reached directly', async () => {
  let connections = 0;
  const proxy = createServer((socket) => (connections++, socket.destroy())).listen(0, '127.0.0.1');
  afterTest(() => proxy.close());
  await once(proxy, 'listening');
  const url = `http://127.0.0.1:${(proxy.address() as any).port}`;
  const names = ['https_proxy', 'http_proxy', 'grpc_proxy', 'HTTPS_PROXY', 'HTTP_PROXY'];
  const env = { ...Object.fromEntries(names.map((name) => [name, url])), no_proxy: undefined, NO_PROXY: undefined };
  const { cli } = await cliFolder({ embedded: true });

  expect(await cli(['run', 'Hello', '--agents', SHOP], { env })).toMatchObject({ code: 0, stdout: 'You said Hello\n' });
  expect(connections).toBe(0);
});

test('a command whose worker reloads a workflow after a late query prints nothing about it', async () => {
  const { start, client, agents, taskQueue } = await cliFolder();
  const id = newId();
  const args = ['run', 'call refund', '--id', id, '--agents', SHOP, '--task-queue', taskQueue];
  const first = start(args);
  await first.until('To approve');
  first.child.kill('SIGINT');
  await first.exited;

  // Its worker replays the workflow. A query that has seen less of the history then makes it fail on purpose.
  const second = start(args);
  await second.until('To approve');
  const late = () => client.workflow.getHandle(id).query('state', undefined, { runId: 'earlier', historyLength: 1 });
  await expect(late()).rejects.toThrow('This is harmless');
  const chat = agents.get(id);
  await chat.approve((await chat.state()).approvals[0].id, { by: 'staff' });

  const { code, stderr } = await second.exited;
  expect(code).toBe(0);
  expect(stderr).not.toMatch(/harmless|ERROR/);
});
