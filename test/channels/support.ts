import { afterTest, eventually } from '../support/basics';

/** Reads in the background. `ended` resolves with the error, if there was one. */
export function follow(channel, key, after?) {
  const stopping = new AbortController();
  const seen = [];
  const ended = (async () => {
    for await (const entry of channel.read(key, { after, signal: stopping.signal })) seen.push(entry);
  })().catch((error) => error);
  const stop = () => (stopping.abort(), ended);
  afterTest(stop);
  const until = async (count) => {
    await eventually(() => seen.length >= count);
    return seen.map(({ entry }) => entry);
  };
  return { seen, ended, stop, until };
}

export const numbers = (count) => Array.from({ length: count }, (_, index) => String(index));
