// What every channel must do.
import { getEventListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { localChannel } from 'durable-claude/channels';
import { describeWithRedis, useRedis } from '../support/redis';
import { follow, numbers } from './support';

const atBothEnds = (channel) => ({ writer: channel, reader: channel });

describe('localChannel', () => contract(async () => atBothEnds(localChannel())));
describeWithRedis('redisChannel, in one process', () => contract(async () => atBothEnds((await useRedis()).channel())));
describeWithRedis('redisChannel, between processes', () =>
  contract(async () => {
    const { channel } = await useRedis();
    return { writer: channel(), reader: channel() };
  }),
);

function contract(open) {
  test('a reader that comes before the stream gets each entry as it is added', async () => {
    const { writer, reader } = await open();
    const reading = follow(reader, 'key');
    for (const count of [1, 2, 3]) {
      await writer.append('key', String(count - 1));
      expect(await reading.until(count)).toEqual(numbers(count));
    }
  });

  test('a late reader gets all of a long stream, in the order of the calls to append, and then what is new', async () => {
    const { writer, reader } = await open();
    await Promise.all(numbers(1000).map((entry) => writer.append('key', entry)));
    const reading = follow(reader, 'key');
    await reading.until(1000);
    await writer.append('key', '1000');
    expect(await reading.until(1001)).toEqual(numbers(1001));
  });

  test('delete empties the streams that it names, and no other', async () => {
    const { writer, reader } = await open();
    for (const key of ['gone', 'kept']) await writer.append(key, 'old');
    await reader.delete([...numbers(2000), 'gone']);
    await writer.append('gone', 'new');
    expect(await follow(reader, 'gone').until(1)).toEqual(['new']);
    expect(await follow(reader, 'kept').until(1)).toEqual(['old']);
  });

  test('a read goes on after a position', async () => {
    const { writer, reader } = await open();
    for (const entry of ['a', 'b', 'c']) await writer.append('key', entry);
    const first = follow(reader, 'key');
    await first.until(3);
    const [middle, end] = [1, 2].map((index) => follow(reader, 'key', first.seen[index].position));
    await writer.append('key', 'd');
    expect(await middle.until(2)).toEqual(['c', 'd']);
    expect(await end.until(1)).toEqual(['d']);
  });

  test('any text is a key or an entry', async () => {
    const { writer, reader } = await open();
    const keys = ['error', '*', 'a b\r\n', '{tag}', '🙂', ''];
    const entries = ['', 'same', 'same', '\0\r\n', '日本語🙂', 'x'.repeat(1_000_000)];
    const readings = keys.map((key) => follow(reader, key));
    for (const key of keys) for (const entry of [...entries, key]) await writer.append(key, entry);
    for (const [index, key] of keys.entries()) expect(await readings[index].until(7)).toEqual([...entries, key]);
  });

  test('hundreds of streams, with two readers each, stay apart', async () => {
    const { writer, reader } = await open();
    const keys = numbers(300);
    const readings = keys.map((key) => [follow(reader, key), follow(reader, key)]);
    for (const index of numbers(5)) await Promise.all(keys.map((key) => writer.append(key, `${key}.${index}`)));
    for (const key of keys)
      for (const { until } of readings[key]) expect(await until(5)).toEqual(numbers(5).map((n) => `${key}.${n}`));
  });

  test('a reader that joins just as another leaves misses nothing', async () => {
    const { writer, reader } = await open();
    for (const key of numbers(20)) {
      const leaving = follow(reader, key);
      for (let turn = 0; turn < Number(key) % 5; turn++) await setImmediate();
      void leaving.stop();
      const joining = follow(reader, key);
      for (const count of [1, 2]) {
        await writer.append(key, 'entry');
        await joining.until(count);
      }
    }
  });

  test('an entry that is added while the reader is busy is not missed', async () => {
    const { writer, reader } = await open();
    await writer.append('key', '0');
    const seen = [];
    const { signal } = new AbortController();
    for await (const { entry } of reader.read('key', { signal })) {
      if (seen.push(entry) === 20) break;
      await writer.append('key', String(seen.length));
    }
    expect(seen).toEqual(numbers(20));
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  test('an abort ends a read with no error, before it begins or while it waits', async () => {
    const { writer, reader } = await open();
    await writer.append('key', 'entry');
    const aborted = reader.read('key', { signal: AbortSignal.abort() });
    expect(await aborted[Symbol.asyncIterator]().next()).toMatchObject({ done: true });
    const reading = follow(reader, 'key');
    await reading.until(1);
    expect(await reading.stop()).toBeUndefined();
  });
}
