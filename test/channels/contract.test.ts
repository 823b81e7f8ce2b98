// What every channel must do.
import { localChannel } from 'durable-claude/channels';
import { checkChannel } from 'durable-claude/testing';
import { describeWithRedis, useRedis } from '../support/redis';
import { follow } from './support';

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
  test('it keeps every rule, those of delete among them', async () => {
    const { writer, reader } = await open();
    expect(reader.delete).toBeDefined();
    await expect(checkChannel(writer, { reader })).resolves.toBeUndefined();
  });

  // checkChannel puts a prefix before its keys, so it cannot try these.
  test.each(['error', '*', ''])('%j is a key', async (key) => {
    const { writer, reader } = await open();
    const reading = follow(reader, key);
    for (const entry of ['one', key]) await writer.append(key, entry);
    expect(await reading.until(2)).toEqual(['one', key]);
  });
}
