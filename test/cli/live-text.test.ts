import { fault, reply } from 'durable-claude/testing';
import { eventually, newId, stage } from '../support';
import { cliFolder, oneLineError, SHOP } from '../support/cli';
import { describeWithRedis, useRedis } from '../support/redis';

/** More than a heartbeat carries, in a reply that never ends. Only a channel can bring it to a reader. */
const LONG = `${'word '.repeat(4000)}end`;
const unfinished = (text) => () => fault.silence(text);
/** Commands stream text only to a terminal. */
const TERMINAL = { terminal: true };

/** How often the running request tells its readers to expect text in a heartbeat. */
const announcedInterval = (client, id) =>
  eventually(async () => {
    const { raw } = await client.workflow.getHandle(id).describe();
    const [payload] = raw.pendingActivities[0]?.heartbeatDetails?.payloads ?? [];
    const details = payload && JSON.parse(Buffer.from(payload.data).toString());
    return details?.text && { intervalMs: details.intervalMs };
  });

test('a command gets text from its own worker in memory', async () => {
  const { start, taskQueue } = await cliFolder({ script: unfinished(LONG) });
  await start(['run', 'Go', '--agents', SHOP, '--task-queue', taskQueue], TERMINAL).until(LONG);
});

test('on your own server, a worker with no Redis sends text in a heartbeat each second', async () => {
  const { start, client, taskQueue } = await cliFolder({ script: unfinished('So far') });
  const [flags, id] = [['--agents', SHOP, '--task-queue', taskQueue], newId()];
  await start(['worker', ...flags]).until('Serving');
  await start(['run', 'Go', '--id', id, ...flags], TERMINAL).until('So far');
  expect(await announcedInterval(client, id)).toEqual({ intervalMs: 1000 });
});

test.each([
  ['dev', [], 100],
  ['dev', ['--heartbeat-interval', '300ms'], 300],
  [undefined, [], 100],
])('on the embedded server, with the worker of %s %j, text goes out every %d ms', async (name, flags, intervalMs) => {
  const { start, leftServer } = await cliFolder({ embedded: true, script: unfinished('So far') });
  if (name) await start([name, '--agents', SHOP, ...flags]).until('Serving');
  await start(['run', 'Go', '--id', 'story', '--agents', SHOP], TERMINAL).until('So far');
  await start(['watch', 'story'], TERMINAL).until('So far');

  const { client } = await stage({ server: `127.0.0.1:${leftServer().port}` });
  expect(await announcedInterval(client, 'story')).toEqual({ intervalMs });
});

test('a Redis URL that is not valid is refused, and not shown', async () => {
  const { cli } = await cliFolder();
  const result = await cli(['list'], { env: { DURABLE_CLAUDE_REDIS_URL: 'http://:open-sesame@127.0.0.1' } });
  expect(result).toEqual(oneLineError(1, /DURABLE_CLAUDE_REDIS_URL.*redis:/));
  expect(result.stderr).not.toContain('open-sesame');
});

describeWithRedis('with DURABLE_CLAUDE_REDIS_URL in .env', () => {
  async function folderWithRedis(options?) {
    const redis = await useRedis();
    const folder = await cliFolder({ ...options, files: { '.env': `DURABLE_CLAUDE_REDIS_URL=${redis.url}` } });
    return { ...folder, redis, flags: ['--agents', SHOP, '--task-queue', folder.taskQueue] };
  }

  test.each(['worker', 'run'])('text goes from the worker of `%s` to other commands', async (name) => {
    const { start, flags } = await folderWithRedis({ script: unfinished(LONG) });
    const id = newId();
    if (name === 'worker') await start(['worker', ...flags]).until('Serving');
    await start(['run', 'Go', '--id', id, ...flags], TERMINAL).until(LONG);
    await start(['watch', id], TERMINAL).until(LONG);
  });

  test('a command warns once that Redis is down, and still answers', async () => {
    const { cli, flags, redis } = await folderWithRedis({
      script: () => reply.text('One two three', { chunkChars: 4, chunkDelayMs: 300 }),
    });
    await redis.kill();
    const { code, stdout, stderr } = await cli(['run', 'Go', ...flags]);
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'One two three\n' });
    expect(stderr.match(/^warning: Cannot use Redis/gm)).toHaveLength(1);
  });
});
