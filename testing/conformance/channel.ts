import { getEventListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { checkOptionsOf } from '../../options/check';
import { channel as aChannel, type Duration } from '../../options/values';
import type { Channel } from '../../protocol/channel';
import { Reading } from './reading';
import { checkRules, expectSame, numbers, ruleTimeout, type Rules, type Trial } from './rules';

const ARGUMENTS = z.strictObject({ channel: aChannel });
const OPTIONS = z.strictObject({ reader: aChannel.optional(), timeout: ruleTimeout });

/**
 * Tries a channel against the rules of `Channel`, and rejects with one error that lists each rule that it broke. Its
 * server must be well: no entry may be lost here, and no read may end early. The keys begin with `check-`, and their
 * streams are deleted if the channel has `delete`. It does not wait to see that streams expire.
 */
export async function checkChannel(
  channel: Channel,
  options: {
    /** A second connection to the same streams, as another process would have. Default: the channel itself. */
    reader?: Channel;
    /** How long one rule may take. Default: 30 seconds. */
    timeout?: Duration;
  } = {},
): Promise<void> {
  checkOptionsOf('checkChannel', ARGUMENTS, { channel });
  const { reader = channel, timeout } = checkOptionsOf('checkChannel', OPTIONS, options);
  await checkRules('channel', { ...RULES, ...(reader.delete && RULES_OF_DELETE) }, timeout, (trial) => {
    const subject = new Streams(channel, reader, trial);
    return { subject, cleanUp: () => subject.cleanUp() };
  });
}

/** The streams that one rule uses. */
class Streams {
  private readonly written = new Set<string>();

  constructor(
    private readonly writer: Channel,
    private readonly reader: Channel,
    private readonly trial: Trial,
  ) {}

  async append(key: string, entry: string): Promise<void> {
    this.trial.signal.throwIfAborted();
    this.written.add(key);
    await this.writer.append(this.inChannel(key), entry);
  }

  follow(key: string, after?: string): Reading {
    return new Reading(this.reader, this.inChannel(key), { after, signal: this.trial.signal });
  }

  read(key: string, signal = this.trial.signal): ReturnType<Channel['read']> {
    return this.reader.read(this.inChannel(key), { signal });
  }

  async delete(keys: string[]): Promise<void> {
    await this.reader.delete?.(keys.map((key) => this.inChannel(key)));
  }

  cleanUp(): Promise<void> {
    return this.delete([...this.written]);
  }

  private inChannel(key: string): string {
    return `${this.trial.id}:${key}`;
  }
}

const RULES: Rules<Streams> = {
  'a reader that comes before the stream gets each entry as it is added': async (streams) => {
    const reading = streams.follow('key');
    for (const count of [1, 2, 3]) {
      await streams.append('key', String(count - 1));
      await reading.expect(numbers(count));
    }
  },

  'a late reader gets all of a long stream, in the order of the calls to append, and then what is new': async (
    streams,
  ) => {
    await Promise.all(numbers(1000).map((entry) => streams.append('key', entry)));
    const reading = streams.follow('key');
    await reading.expect(numbers(1000));
    await streams.append('key', '1000');
    await reading.expect(numbers(1001));
  },

  'a read goes on after a position': async (streams) => {
    for (const entry of ['a', 'b', 'c']) await streams.append('key', entry);
    const first = streams.follow('key');
    await first.expect(['a', 'b', 'c']);
    const middle = streams.follow('key', first.seen[1]!.position);
    const end = streams.follow('key', first.seen[2]!.position);
    await streams.append('key', 'd');
    await middle.expect(['c', 'd']);
    await end.expect(['d']);
  },

  'any text is a key or an entry': async (streams) => {
    const keys = ['error', '*', 'a b\r\n', '{tag}', '🙂', '["a","b"]', ''];
    const entries = ['', 'same', 'same', '\0\r\n', '日本語🙂', 'x'.repeat(1_000_000)];
    const readings = keys.map((key) => ({ key, reading: streams.follow(key) }));
    for (const key of keys) for (const entry of [...entries, key]) await streams.append(key, entry);
    for (const { key, reading } of readings) await reading.expect([...entries, key]);
  },

  'hundreds of streams, with two readers each, stay apart': async (streams) => {
    const keys = numbers(300);
    const readings = [...keys, ...keys].map((key) => ({ key, reading: streams.follow(key) }));
    for (const index of numbers(5)) await Promise.all(keys.map((key) => streams.append(key, `${key}.${index}`)));
    for (const { key, reading } of readings) await reading.expect(numbers(5).map((index) => `${key}.${index}`));
  },

  'a reader that joins just as another leaves misses nothing': async (streams) => {
    for (const key of numbers(20)) {
      const leaving = streams.follow(key);
      for (let turn = 0; turn < Number(key) % 5; turn++) await setImmediate();
      void leaving.stop();
      const joining = streams.follow(key);
      for (const count of [1, 2]) {
        await streams.append(key, String(count - 1));
        await joining.expect(numbers(count));
      }
    }
  },

  'an entry that is added while the reader is busy is not missed': async (streams) => {
    await streams.append('key', '0');
    const seen: string[] = [];
    for await (const { entry } of streams.read('key')) {
      if (seen.push(entry) === 20) break;
      await streams.append('key', String(seen.length));
    }
    expectSame('read', seen, numbers(20));
  },

  'a reader that leaves its loop leaves no listener on its signal': async (streams) => {
    const reading = new AbortController();
    await streams.append('key', 'first');
    for await (const { entry } of streams.read('key', reading.signal)) {
      if (entry !== 'first') break;
      await streams.append('key', 'second');
    }
    const listeners = getEventListeners(reading.signal, 'abort').length;
    reading.abort();
    expectSame('Counting the listeners', listeners, 0);
  },

  'an abort ends a read with no error, before it begins or while it waits': async (streams) => {
    await streams.append('key', 'entry');
    for await (const _ of streams.read('key', AbortSignal.abort())) throw new Error('An aborted read gave an entry.');
    const reading = streams.follow('key');
    await reading.expect(['entry']);
    await setImmediate();
    await reading.stop();
  },
};

const RULES_OF_DELETE: Rules<Streams> = {
  'delete empties the streams that it names, and no other': async (streams) => {
    for (const key of ['gone', 'kept']) await streams.append(key, 'old');
    await streams.delete([...numbers(2000), 'gone']);
    for (const key of ['gone', 'kept']) await streams.append(key, 'new');
    await streams.follow('gone').expect(['new']);
    await streams.follow('kept').expect(['old', 'new']);
  },
};
