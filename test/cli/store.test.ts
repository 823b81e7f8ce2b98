import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cliFolder, oneLineError, SHOP } from '../support/cli';

test('the embedded server keeps history in a folder, which outlasts its database', async () => {
  const { cli, json, dir } = await cliFolder({ embedded: true });
  expect(await cli(['chat', '--id', 'first', '--agents', SHOP], { input: 'Hello\n' })).toMatchObject({ code: 0 });
  expect(await json(['close', 'first'])).toEqual({ id: 'first', status: 'closed' });
  const state = join(dir, '.durable-claude');
  for (const name of readdirSync(state)) if (name.includes('.db')) rmSync(join(state, name));

  expect(await json(['list'])).toEqual([]);
  expect(await json(['show', 'first'])).toMatchObject({ status: 'closed', messages: [{ content: 'Hello' }, {}] });
  expect((await cli(['export', 'first', '--format', 'markdown'])).stdout).toMatch(
    /## User[^]*Hello[^]*## Claude[^]*You said/,
  );
  expect(await json(['delete', 'first', '--yes'])).toEqual({ id: 'first', deleted: true });
  expect(readdirSync(join(state, 'store'))).toEqual(['store-id']);
});

test('on another server, the store is the one that is named, or none', async () => {
  const { cli, dir, taskQueue } = await cliFolder();
  const run = (env) => cli(['run', 'Hello', '--agents', SHOP, '--task-queue', taskQueue], { env });
  expect(await run({})).toMatchObject({ code: 0 });
  expect(readdirSync(dir)).toEqual([]);
  expect(await run({ DURABLE_CLAUDE_STORE: 'kept' })).toMatchObject({ code: 0 });
  expect(existsSync(join(dir, 'kept', 'store-id'))).toBe(true);
  expect(await run({ DURABLE_CLAUDE_STORE: 'gs://bucket' })).toEqual(oneLineError(1, /DURABLE_CLAUDE_STORE.*s3:/));
});
