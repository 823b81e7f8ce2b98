// A throwaway Redis or Valkey on loopback, found or installed as the tests do it.
import { redisChannel, type Channel } from 'durable-claude/channels';
import { startRedis } from '../../test/support/redis-server';
import type { Worker } from '../contenders/contender';
import { OURS } from '../contenders';
import type { Rig } from './rig';

/** This package's worker and, if it sends its live text to a new Redis server, the channel for this process's readers. */
export async function startLiveWorker(rig: Rig, hasRedis: boolean): Promise<{ worker: Worker; channel?: Channel }> {
  if (!hasRedis) return { worker: await rig.startWorker(OURS) };
  const { url, kill } = await startRedis();
  const killOnExit = (): void => void kill();
  process.on('exit', killOnExit);
  const channel = redisChannel(url);
  rig.defer(async () => {
    process.off('exit', killOnExit);
    await channel.close();
    await kill();
  });
  return { worker: await rig.startWorker(OURS, { redisUrl: url }), channel };
}
