// The console as `dev` and `console` serve it.
import { join } from 'node:path';
import { eventually } from '../support';
import { cliFolder, NO_KEY, ROOT, SHOP } from '../support/cli';

/** Makes calls to the console whose link the command prints. */
async function callerOf({ until, output }) {
  await until('#token=');
  const [, origin, token] = /Console: (\S+)\/#token=(\S+)/.exec(output.stderr);
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  return async (name, body): Promise<any> =>
    (await fetch(`${origin}/api/${name}`, { method: 'POST', headers, body: JSON.stringify(body) })).json();
}

const firstWaiting = (call) => eventually(async () => (await call('inbox', { limit: 1 })).waiting?.[0]);

test("dev's console starts a conversation, and `console` can decide its call after dev has stopped", async () => {
  const { start } = await cliFolder({ embedded: true });
  const dev = start(['dev', '--agents', SHOP]);
  const callDev = await callerOf(dev);
  const id = await callDev('start', { agent: 'shop', message: 'call refund' });
  expect(await firstWaiting(callDev)).toMatchObject({ conversation: { id, title: 'call refund' } });
  dev.child.kill('SIGINT');
  expect(await dev.exited).toMatchObject({ code: 0 });

  const alone = start(['console', '--by', 'operator']);
  const call = await callerOf(alone);
  const item = await firstWaiting(call);
  expect(await call('deny', { id, key: item.call.id })).toMatchObject({ verdict: 'denied', by: 'operator' });
  alone.child.kill('SIGINT');
  expect(await alone.exited).toMatchObject({ code: 0 });
});

test("the console reads and writes with the agents file's codec", async () => {
  const { start, cli, claude, taskQueue } = await cliFolder();
  const flags = ['--agents', join(ROOT, 'test/fixtures/cli/sealed.ts'), '--task-queue', taskQueue];
  const env = { ...NO_KEY, GATEWAY_URL: claude.url, GATEWAY_KEY: claude.apiKey };
  start(['worker', ...flags], { env });
  const call = await callerOf(start(['console', ...flags], { env }));
  const id = await call('start', { agent: 'shop', message: 'call refund {"card":"marzipan"}' });
  expect((await firstWaiting(call)).call.input).toEqual({ card: 'marzipan' });
  expect((await call('list', { filter: {} })).rows).toMatchObject([{ id, status: 'needs_approval' }]);
  expect((await cli(['send', id, 'Hello'])).stderr).toMatch(/exports the dataConverter/);
});
