import { createHash, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { checkOptionsOf } from '../../options/check';
import { withMethods, type Duration } from '../../options/values';
import type { Store } from '../../protocol/store';
import { checkRules, expectSame, numbers, ruleTimeout, type Rules, type Trial } from './rules';

/** One more than a page of S3's listing, or a batch of its deletes. */
const MANY = 1001;
const WRITES_AT_ONCE = 20;
// Some servers make each loser of a race wait a second, so there are many small races and not one large one.
const RACES = 10;
const RACERS = 3;

const ARGUMENTS = z.strictObject({
  store: withMethods<Store>('an object with the methods get, put, list and delete', 'get', 'put', 'list', 'delete'),
});
const OPTIONS = z.strictObject({ timeout: ruleTimeout });

/**
 * Tries a store against the rules of `Store`, and rejects with one error that lists each rule that it broke. It writes
 * about a thousand objects, under prefixes that begin with `check-`, and deletes them. It cannot try a crash or an outage.
 */
export async function checkStore(
  store: Store,
  options: {
    /** How long one rule may take. Default: 30 seconds. */
    timeout?: Duration;
  } = {},
): Promise<void> {
  checkOptionsOf('checkStore', ARGUMENTS, { store });
  const { timeout } = checkOptionsOf('checkStore', OPTIONS, options);
  await checkRules('store', RULES, timeout, (trial) => {
    const subject = new Corner(store, trial);
    return { subject, cleanUp: () => subject.cleanUp() };
  });
}

/** The part of a store that one rule uses. */
class Corner {
  private readonly written = new Set<string>();
  private readonly writes: Promise<unknown>[] = [];

  constructor(
    private readonly store: Store,
    private readonly trial: Trial,
  ) {}

  async put(key: string, content: string | Uint8Array, ifVersion?: string | null): Promise<boolean> {
    const { signal } = this.trial;
    signal.throwIfAborted();
    this.written.add(key);
    const bytes = typeof content === 'string' ? new TextEncoder().encode(content) : content;
    const write = this.store.put(this.inStore(key), bytes, { signal, ...(ifVersion !== undefined && { ifVersion }) });
    this.writes.push(write);
    return write;
  }

  async bytes(key: string): Promise<Buffer | undefined> {
    const found = await this.store.get(this.inStore(key));
    return found === undefined ? undefined : Buffer.from(found.bytes);
  }

  async text(key: string): Promise<string | undefined> {
    return (await this.bytes(key))?.toString();
  }

  async version(key: string): Promise<string> {
    const version = (await this.store.get(this.inStore(key)))?.version;
    expectSame('The type of a version', typeof version, 'string');
    return version!;
  }

  async expectListed(prefix: string, keys: string[]): Promise<void> {
    const listed: string[] = [];
    for await (const key of this.store.list(this.inStore(prefix))) {
      this.trial.signal.throwIfAborted();
      listed.push(key);
    }
    expectSame('The number of keys from list', listed.length, keys.length);
    expectSame('list', listed.sort(), keys.map((key) => this.inStore(key)).sort());
  }

  delete(keys: string[]): Promise<void> {
    return this.store.delete(keys.map((key) => this.inStore(key)));
  }

  async cleanUp(): Promise<void> {
    await Promise.allSettled(this.writes);
    if (this.written.size > 0) await this.delete([...this.written]);
  }

  private inStore(key: string): string {
    return `${this.trial.id}/${key}`;
  }
}

const RULES: Rules<Corner> = {
  'get gives nothing for a key that has no object': async (store) => {
    expectSame('get', await store.text('a/b'), undefined);
    await store.put('a/b', 'one');
    for (const key of ['a', 'a/c', 'a/bc']) expectSame(`get of a key near another`, await store.text(key), undefined);
  },

  'get gives exactly the bytes that were put': async (store) => {
    const everyByte = Uint8Array.from(numbers(256), Number);
    const contents = {
      'no bytes': new Uint8Array(),
      'every byte': everyByte,
      'part of a larger buffer': everyByte.subarray(10, 20),
      '2 MB': randomBytes(2_000_000),
    };
    for (const [index, [what, bytes]] of Object.entries(contents).entries()) {
      await store.put(String(index), bytes);
      expectSame(`get, after a put of ${what},`, digest(await store.bytes(String(index))), digest(bytes));
    }
  },

  'keys that differ have objects of their own': async (store) => {
    const long = 'f'.repeat(64);
    const keys = ['a-b', 'a_b', 'a.b', 'a..b', 'a/b', 'ab', '-', 'a.b.tmp', 'a.b.lock'];
    keys.push(`${long}/${long}/${long}-0`, `${long}/${long}/${long}-1`);
    for (const key of keys) await store.put(key, key);
    for (const key of keys) expectSame('get', await store.text(key), key);
  },

  'a put with no condition replaces the object, and the next get sees it': async (store) => {
    for (const text of ['a long one', 'short', 'the longest of all']) {
      expectSame('put', await store.put('key', text), true);
      expectSame('get', await store.text('key'), text);
    }
  },

  'the version changes whenever the bytes do': async (store) => {
    const versions = new Set<string>();
    for (const text of numbers(10)) {
      await store.put('key', text);
      versions.add(await store.version('key'));
    }
    expectSame('Counting the versions after 10 writes', versions.size, 10);
  },

  'ifVersion null writes only if there is no object': async (store) => {
    expectSame('The first put', await store.put('key', 'one', null), true);
    expectSame('The second put', await store.put('key', 'two', null), false);
    expectSame('get', await store.text('key'), 'one');
    await store.delete(['key']);
    expectSame('A put after delete', await store.put('key', 'three', null), true);
  },

  'ifVersion writes only over that version': async (store) => {
    await store.put('key', 'one');
    const version = await store.version('key');
    expectSame('A put with the latest version', await store.put('key', 'two', version), true);
    expectSame('A put with an older version', await store.put('key', 'three', version), false);
    expectSame('get', await store.text('key'), 'two');
  },

  'ifVersion does not bring back a deleted object': async (store) => {
    await store.put('key', 'one');
    const version = await store.version('key');
    await store.delete(['key']);
    expectSame('put', await store.put('key', 'two', version), false);
    expectSame('get', await store.text('key'), undefined);
  },

  'at most one of the writers that race to create an object wins': async (store) => {
    await Promise.all(numbers(RACES).map((key) => race(store, key, null)));
  },

  'at most one of the writers that race to replace a version wins': async (store) => {
    for (const key of numbers(RACES)) await store.put(key, 'old');
    await Promise.all(numbers(RACES).map(async (key) => race(store, key, await store.version(key))));
  },

  'a reader sees the whole of a write or none of it': async (store) => {
    const contents = numbers(6).map((digit) => Buffer.alloc(500_000, digit));
    await store.put('key', contents[0]!);
    let writing = true;
    const write = async (): Promise<void> => {
      for (const bytes of contents.slice(1)) await store.put('key', bytes);
    };
    const read = async (): Promise<void> => {
      while (writing) {
        const found = await store.bytes('key');
        if (!contents.some((bytes) => found?.equals(bytes))) throw new Error(`get gave ${digest(found)}, never put.`);
        // A store in memory would otherwise let no timer fire.
        await new Promise(setImmediate);
      }
    };
    await Promise.all([write().finally(() => (writing = false)), read()]);
  },

  'list gives the keys below a prefix, at any depth, and no others': async (store) => {
    await store.expectListed('a_b/', []);
    const inside = ['a_b/c', 'a_b/d/e', 'a_b/d/f/g'];
    for (const key of [...inside, 'a_bc/d', 'a_b.c', 'a-b/c', 'z/a_b/c']) await store.put(key, 'one');
    await store.put('a_b/c', 'two');
    await store.expectListed('a_b/', inside);
  },

  'delete removes the objects that it names, and no others': async (store) => {
    for (const key of ['a/gone', 'a/gone-not', 'a/b/kept']) await store.put(key, 'one');
    await store.delete(['a/gone', 'a/b']);
    expectSame('get', await store.text('a/gone'), undefined);
    await store.expectListed('a/', ['a/gone-not', 'a/b/kept']);
  },

  'delete accepts keys that have no object, and an empty list': async (store) => {
    await store.put('key', 'one');
    await store.delete([]);
    expectSame('get, after a delete of no keys,', await store.text('key'), 'one');
    await store.delete(['absent', 'absent-too/key', 'key']);
    expectSame('get', await store.text('key'), undefined);
  },

  'list and delete take more than a thousand keys': async (store) => {
    const keys = numbers(MANY).map((name) => `many/${name}`);
    for (let from = 0; from < MANY; from += WRITES_AT_ONCE)
      await Promise.all(keys.slice(from, from + WRITES_AT_ONCE).map((key) => store.put(key, 'one')));
    await store.expectListed('many/', keys);
    await store.delete(keys);
    await store.expectListed('many/', []);
  },
};

async function race(store: Corner, key: string, ifVersion: string | null): Promise<void> {
  const before = await store.text(key);
  const texts = numbers(RACERS).map((racer) => `writer ${racer}`);
  const won = await Promise.all(texts.map((text) => store.put(key, text, ifVersion)));
  const winners = texts.filter((_, index) => won[index]);
  if (winners.length > 1) throw new Error(`${winners.length} of ${RACERS} puts gave true.`);
  expectSame('get, after the race,', await store.text(key), winners[0] ?? before);
}

function digest(bytes: Uint8Array | undefined): string | undefined {
  return (
    bytes && `${bytes.length} bytes with the hash ${createHash('sha256').update(bytes).digest('hex').slice(0, 16)}`
  );
}
