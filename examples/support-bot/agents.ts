// The agents file, for `durable-claude console` and the other commands.
export { support } from './agent';
