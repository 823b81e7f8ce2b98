export type { Channel } from '../protocol/channel';
export { localChannel } from './local';
export { redisChannel, type RedisChannel } from './redis';
