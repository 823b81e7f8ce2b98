import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { inspect, promisify } from 'node:util';
import { redisChannel } from 'durable-claude/channels';
import { afterTest, eventually, sleep } from '../support/basics';
import { describeWithRedis, useRedis } from '../support/redis';
import { follow, numbers } from './support';

const PASSWORD = 'open-sesame';
const succeeds = (promise) => promise.then(() => true).catch(() => false);
/** Both counts include the connection that asks. */
const statOf = async (redis, name) => Number(new RegExp(`${name}:(\\d+)`).exec(await redis.command('INFO'))[1]);

/** Resolves once the program has exited by itself. */
function runProgram(url, code) {
  const program = `const channel = require('durable-claude/channels').redisChannel(${JSON.stringify(url)});
    (async () => { ${code} })();`;
  return promisify(execFile)(process.execPath, ['-e', program], { cwd: join(__dirname, '../..'), timeout: 60_000 });
}

describeWithRedis('redisChannel', () => {
  test('connects at its first use, once for any number of streams, and leaves nothing behind', async () => {
    const redis = await useRedis();
    const channel = redis.channel();
    expect(await statOf(redis, 'total_connections_received')).toBe(1);

    const readings = numbers(300).map((key) => follow(channel, key));
    await Promise.all(numbers(300).map((key) => channel.append(key, 'entry')));
    for (const { until } of readings) await until(1);
    expect(await statOf(redis, 'total_connections_received')).toBe(3);

    for (const { stop } of readings) await stop();
    await eventually(async () => (await redis.command('PUBSUB', 'CHANNELS')).length === 0);
    const open = follow(channel, '0');
    await open.until(1);
    await channel.close();
    expect(await open.ended).toMatchObject({ message: 'The Redis channel is closed.' });
    await expect(channel.append('0', 'entry')).rejects.toThrow('closed');
    await eventually(async () => (await statOf(redis, 'connected_clients')) === 1);
    expect(redis.errors).toEqual([]);
  });

  test('each entry renews its stream’s expiry, and the client’s own options apply', async () => {
    const redis = await useRedis();
    const channel = redis.channel({ client: { keyPrefix: 'shop:' } });
    const name = 'shop:durable-claude:key';
    await channel.append('key', 'a');
    expect(await redis.command('KEYS', '*')).toEqual([name]);
    expect(await redis.command('TTL', name)).toBeGreaterThan(0);

    await redis.command('EXPIRE', name, '100');
    await channel.append('key', 'b');
    expect(await redis.command('TTL', name)).toBeGreaterThan(100);
    expect(await follow(channel, 'key').until(2)).toEqual(['a', 'b']);
  });

  test('when Redis is killed its users fail, it is reported once, and after a restart a position still holds', async () => {
    const redis = await useRedis();
    const channel = redis.channel();
    const before = follow(channel, 'key');
    await channel.append('key', 'before');
    await before.until(1);

    await redis.kill();
    expect(await before.ended).toMatchObject({ message: expect.stringContaining('Cannot use Redis') });
    // Long enough for several attempts to connect.
    for (let tries = 0; tries < 30; tries++, await sleep(50))
      await expect(channel.append('key', 'lost')).rejects.toThrow('Cannot use Redis');

    await redis.start();
    await eventually(() => succeeds(channel.append('key', 'after')));
    expect(await follow(channel, 'key', before.seen[0].position).until(1)).toEqual(['after']);
    expect(await redis.command('XLEN', 'durable-claude:key')).toBe(1);
    expect(redis.errors).toHaveLength(1);
  });

  test('when Redis hangs, appends, idle readers and new connections all fail, until it wakes', async () => {
    const redis = await useRedis();
    const [writer, reader, newcomer] = [redis.channel(), redis.channel(), redis.channel()];
    const reading = follow(reader, 'key');
    await writer.append('key', 'before');
    await reading.until(1);

    redis.freeze();
    const appends = [writer, writer, newcomer].map((channel) => channel.append('other', 'entry').catch((e) => e));
    for (const error of await Promise.all([...appends, reading.ended])) expect(error.message).toContain('no answer');

    redis.thaw();
    await eventually(() => succeeds(writer.append('key', 'after')));
    await eventually(() => succeeds(reader.append('other', 'entry')));
    expect(await follow(reader, 'key').until(2)).toEqual(['before', 'after']);
  });

  test('a stall of this process is not blamed on Redis', async () => {
    const { url } = await useRedis();
    const code = `await channel.append('key', 'a');
      const appending = channel.append('key', 'b');
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
      await appending;
      console.log('done');`;
    expect(await runProgram(url, code)).toEqual({ stdout: 'done\n', stderr: '' });
  });

  test.each(['up', 'down', 'hung'])('a process that never closes it still exits, with Redis %s', async (state) => {
    const redis = await useRedis();
    if (state === 'down') await redis.kill();
    if (state === 'hung') redis.freeze();
    const code = `channel.read('quiet', new AbortController()).next().catch(() => {});
      console.log(await channel.append('key', 'entry').then(() => 'added', () => 'failed'));`;
    expect(await runProgram(redis.url, code)).toEqual(
      state === 'up'
        ? { stdout: 'added\n', stderr: '' }
        : { stdout: 'failed\n', stderr: expect.stringMatching(/^durable-claude: Cannot use Redis \(.+\).*\n$/) },
    );
  });

  test('logs in with the URL’s password', async () => {
    const { port, channel } = await useRedis(['--requirepass', PASSWORD]);
    const url = `redis://:${PASSWORD}@127.0.0.1:${port}/2`;
    await channel({ url }).append('key', 'entry');
    expect(await follow(channel({ url }), 'key').until(1)).toEqual(['entry']);
  });

  test.each([
    ['is wrong', ['--requirepass', 'another'], 'WRONGPASS'],
    ['is quoted by a server that is too old', ['--rename-command', 'HELLO', ''], 'unknown command'],
  ])('no error shows a password that %s', async (_, args, reason) => {
    const { port, channel, errors } = await useRedis(args);
    const url = `redis://:${PASSWORD}@127.0.0.1:${port}`;
    const error = await channel({ url })
      .append('key', 'entry')
      .catch((thrown) => thrown);
    expect(error.message).toContain(reason);
    expect(errors).toEqual([error]);
    expect(inspect(error, { depth: 9 })).not.toContain(PASSWORD);
  });
});

test.each([
  [undefined, 'needs a URL'],
  ['', 'needs a URL'],
  [' ', 'needs a URL'],
  ['127.0.0.1:1', 'looks like redis://host'],
  [{ url: 'redis://127.0.0.1:1', onError: 'warn' }, 'onError'],
  [`redis://:${PASSWORD}@127.0.0.1:port`, 'Invalid URL'],
  [`http://:${PASSWORD}@127.0.0.1`, 'redis: or rediss:'],
  [{ url: `redis://:${PASSWORD}@127.0.0.1`, client: { socket: { tls: true } } }, 'tls'],
  [{ url: `redis://:${PASSWORD}@127.0.0.1`, onEror: null }, 'no option "onEror"'],
])('%j is refused at once, and its password is not shown', async (options: any, reason) => {
  const error = await (async () => redisChannel(options))().catch((thrown) => thrown);
  expect(error.message).toContain(reason);
  expect(inspect(error, { depth: 9 })).not.toContain(PASSWORD);
});

test('control characters from a server that is not Redis never reach the log', async () => {
  const server = createServer((socket) =>
    socket.on('error', () => {}).on('data', () => socket.write('-ERR \x1b[2Jwho?\r\n')),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => void server.close());
  const onError = jest.fn();
  const channel = redisChannel({ url: `redis://127.0.0.1:${(server.address() as AddressInfo).port}`, onError });
  await expect(channel.append('key', 'entry')).rejects.toThrow('(ERR  [2Jwho?)');
  expect(onError.mock.calls[0][0].message).toContain('(ERR  [2Jwho?)');
});
