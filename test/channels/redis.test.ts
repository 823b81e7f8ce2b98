import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer as createTlsServer } from 'node:tls';
import { inspect, promisify } from 'node:util';
import { redisChannel } from 'durable-claude/channels';
import { freePort } from '../../dist/dev-server/ports';
import { afterTest, eventually, newFolder, sleep } from '../support/basics';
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

/** Uses every method, on streams that lie in many slots. */
async function expectToWork(channel, redis) {
  const keys = numbers(20);
  const reading = follow(channel, '0');
  for (const key of keys) await channel.append(key, 'entry');
  expect(await reading.until(1)).toEqual(['entry']);
  await reading.stop();
  await channel.delete(keys);
  expect(await redis.command('INFO', 'keyspace')).not.toContain('keys=');
  expect(redis.errors).toEqual([]);
}

/** TLS in front of Redis. It records the name that each client asked for. */
async function startTlsFront(port) {
  const folder = newFolder();
  const request = `req -x509 -days 1 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert
    -subj /CN=redis -addext subjectAltName=DNS:localhost,DNS:redis.test,IP:127.0.0.1`;
  await promisify(execFile)('openssl', request.split(/\s+/), { cwd: folder });
  const [key, cert] = ['key', 'cert'].map((file) => readFileSync(join(folder, file)));
  const names = [];
  const server = createTlsServer({ key, cert }, (socket) => {
    names.push(socket.servername);
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterTest(() => void server.close());
  return { port: (server.address() as AddressInfo).port, ca: cert, names };
}

describeWithRedis('redisChannel', () => {
  test('works on a server that enforces slots behind one address', async () => {
    const cluster = ['--cluster-enabled', 'yes', '--cluster-port', String(await freePort())];
    const redis = await useRedis([...cluster, '--dir', newFolder()]);
    await redis.command('CLUSTER', 'ADDSLOTSRANGE', '0', '16383');
    await eventually(async () => (await redis.command('CLUSTER', 'INFO')).includes('cluster_state:ok'));
    await expect(redis.command('DEL', '0', '1')).rejects.toThrow('CROSSSLOT');

    await expectToWork(redis.channel(), redis);
  });

  test.each([
    ['the name in the URL', 'localhost', {}, 'localhost'],
    ['the name in its options', 'localhost', { servername: 'redis.test' }, 'redis.test'],
    ['no name if the URL has an address', '127.0.0.1', {}, false],
  ])('over TLS it asks for %s', async (_, host, socket, name) => {
    const redis = await useRedis();
    const { port, ca, names } = await startTlsFront(redis.port);
    const client = { socket: { ca, family: 4, ...socket } };

    await expectToWork(redis.channel({ url: `rediss://${host}:${port}`, client }), redis);
    expect(names).toEqual([name]);
  });

  test('needs no more rights than the manual lists', async () => {
    const redis = await useRedis();
    const manual = readFileSync(join(__dirname, '../../docs/live-text.md'), 'utf8');
    const [rule] = /^ACL SETUSER agents .*/m.exec(manual);
    await redis.command(...rule.replace('>PASSWORD', `>${PASSWORD}`).split(' '));

    await expectToWork(redis.channel({ url: `redis://agents:${PASSWORD}@127.0.0.1:${redis.port}/2` }), redis);
    // An idle connection sends a ping.
    await eventually(async () => /cmdstat_ping:calls=[1-9]/.test(await redis.command('INFO', 'commandstats')));
    expect(redis.errors).toEqual([]);
  });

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
  [undefined, 'url must be a URL'],
  ['', 'url must be a URL'],
  [' ', 'url must be a URL'],
  ['127.0.0.1:1', 'looks like redis://host'],
  [{ url: 'redis://127.0.0.1:1', onError: 'warn' }, 'onError'],
  [`redis://:${PASSWORD}@127.0.0.1:port`, 'Invalid URL'],
  [`http://:${PASSWORD}@127.0.0.1`, 'redis: or rediss:'],
  [{ url: `redis://:${PASSWORD}@127.0.0.1`, client: { socket: { tls: true } } }, 'tls'],
  [{ url: `redis://:${PASSWORD}@127.0.0.1`, onEror: null }, 'the option "onEror" is unknown'],
  [{ url: 'redis://127.0.0.1:1', client: 'tls' }, 'client must be an object'],
  [{ url: 'redis://127.0.0.1:1', client: { url: `redis://:${PASSWORD}@127.0.0.1:2` } }, 'client.url cannot be set'],
  [{ url: 'redis://127.0.0.1:1', client: { RESP: 2 } }, 'client.RESP must be 3'],
  [{ url: 'redis://127.0.0.1:1', client: { socket: { reconnectStrategy: 5 } } }, 'reconnectStrategy cannot be set'],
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
