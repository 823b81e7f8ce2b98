// Each rule of checkChannel must be able to fail.
import { setImmediate } from 'node:timers/promises';
import { localChannel } from 'durable-claude/channels';
import { checkChannel } from 'durable-claude/testing';

// The start of a rule, the reason that is given, and a fault that breaks it.
const faults: [string, RegExp, (good) => object][] = [
  [
    'a reader that comes before',
    /ended by itself, after 0 of 1/,
    (good) => {
      const known = new Set();
      return {
        append: (key, entry) => (known.add(key), good.append(key, entry)),
        async *read(key, options) {
          if (known.has(key)) yield* good.read(key, options);
        },
      };
    },
  ],
  [
    'a late reader',
    /read gave \[ '1',/,
    (good) => ({
      async append(key, entry) {
        if (entry === '0') await setImmediate();
        await good.append(key, entry);
      },
    }),
  ],
  ['a read goes on', /read gave \[ 'a',/, (good) => ({ read: (key, { signal }) => good.read(key, { signal }) })],
  ['any text', /read gave/, (good) => ({ append: (key, entry) => good.append(key, entry.slice(0, 65_535)) })],
  [
    'hundreds of streams',
    /read gave \[ '0.0', '100.0'/,
    (good) => {
      const shared = (key) => key.replace(/:\d(\d\d)$/, (_, rest) => `:${Number(rest)}`);
      return {
        append: (key, entry) => good.append(shared(key), entry),
        read: (key, options) => good.read(shared(key), options),
      };
    },
  ],
  [
    'a reader that joins',
    /ended by itself/,
    (good) => {
      // Readers of a key share a subscription, which the first to leave ends for all, a moment later.
      const subscriptions = new Map();
      return {
        read(key, { after, signal }) {
          if (signal.aborted) return good.read(key, { signal });
          if (!subscriptions.has(key)) subscriptions.set(key, new AbortController());
          const subscription = subscriptions.get(key);
          signal.addEventListener('abort', () => queueMicrotask(() => subscription.abort()));
          return good.read(key, { after, signal: subscription.signal });
        },
      };
    },
  ],
  [
    'an entry that is added while',
    /still waiting after 1000 ms/,
    (good) => {
      const busy = new Set();
      return {
        append: async (key, entry) => (busy.has(key) ? undefined : good.append(key, entry)),
        async *read(key, options) {
          for await (const entry of good.read(key, options)) {
            busy.add(key);
            yield entry;
            busy.delete(key);
          }
        },
      };
    },
  ],
  [
    'a reader that leaves its loop',
    /listeners gave 1, not 0/,
    (good) => ({
      read: (key, options) => (options.signal.addEventListener('abort', () => {}), good.read(key, options)),
    }),
  ],
  [
    'an abort ends',
    /aborted/,
    (good) => ({
      async *read(key, options) {
        yield* good.read(key, options);
        options.signal.throwIfAborted();
      },
    }),
  ],
  ['delete empties', /read gave \[ 'old'/, (good) => ({ delete: (keys) => good.delete(keys.slice(0, 1000)) })],
];

test.each(faults)('a channel can break the rule "%s"', async (rule, reason, fault) => {
  const good = localChannel();
  const timeout = reason.source.includes('still waiting') ? '1s' : '10s';
  const error = await checkChannel({ ...good, ...fault(good) }, { timeout }).catch((error) => error);
  expect(error.message).toMatch(new RegExp(`^The channel breaks \\d+ of ${faults.length} rules`));
  expect(error.message.split('\n').find((line) => line.startsWith(`- ${rule}`))).toMatch(reason);
});

test('a channel needs no delete', async () => {
  await expect(checkChannel({ ...localChannel(), delete: undefined })).resolves.toBeUndefined();
});

test('the check deletes its own streams, and no others', async () => {
  const good = localChannel();
  const [kept, deleted] = [new Set(), new Set<string>()];
  await checkChannel({
    ...good,
    append: (key, entry) => (kept.add(key), good.append(key, entry)),
    delete: (keys) => (keys.forEach((key) => (kept.delete(key), deleted.add(key))), good.delete(keys)),
  });
  expect([...kept]).toEqual([]);
  expect(new Set([...deleted].map((key) => key.slice(0, 6)))).toEqual(new Set(['check-']));
});

test('what is not a channel is refused', async () => {
  await expect(checkChannel({} as any)).rejects.toThrow('checkChannel: channel must be');
});
