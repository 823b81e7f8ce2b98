import { createClient } from '@redis/client';
import { redisChannel } from 'durable-claude/channels';
import { afterTest } from './basics';
import { canRunRedis, findRedisBinary, startRedis } from './redis-server';

export const describeWithRedis = canRunRedis ? describe : describe.skip;

// An install can take longer than a test may.
beforeAll(async () => {
  if (canRunRedis) await findRedisBinary();
}, 300_000);

/** A server for this test alone. Each `channel()` has a connection of its own, as another process would. */
export async function useRedis(args?) {
  const server = await startRedis(args);
  afterTest(server.kill);
  const errors = [];

  function channel(options = {}) {
    const made = redisChannel({ url: server.url, onError: (error) => errors.push(error), ...options });
    afterTest(() => made.close());
    return made;
  }

  async function command(...words): Promise<any> {
    const client = await createClient({ url: server.url }).connect();
    return client.sendCommand(words).finally(() => client.destroy());
  }
  return { ...server, errors, channel, command };
}
