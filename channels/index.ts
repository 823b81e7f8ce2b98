export type { Channel } from '../protocol/channel';
export { localChannel } from './local';
