// Each rule of checkStore must be able to fail.
import { setImmediate } from 'node:timers/promises';
import { checkStore } from 'durable-claude/testing';
import { collect } from '../support/basics';

function memoryStore() {
  const objects = new Map();
  let writes = 0;
  return {
    objects,
    get: async (key) => objects.get(key),
    async put(key, bytes, { ifVersion }: any = {}) {
      if (ifVersion !== undefined && ifVersion !== (objects.get(key)?.version ?? null)) return false;
      objects.set(key, { bytes: Buffer.from(bytes), version: String(++writes) });
      return true;
    },
    async *list(prefix) {
      yield* [...objects.keys()].filter((key) => key.startsWith(prefix));
    },
    delete: async (keys) => keys.forEach((key) => objects.delete(key)),
  };
}

const ignoresCondition = (when) => (good) => ({
  put: (key, bytes, options) => good.put(key, bytes, when(options.ifVersion, good.objects.has(key)) ? {} : options),
});

const checksThenWrites = (when) => (good) => ({
  async put(key, bytes, { ifVersion }) {
    if (!when(ifVersion)) return good.put(key, bytes, { ifVersion });
    return ifVersion === ((await good.get(key))?.version ?? null) && good.put(key, bytes);
  },
});

const listsOnePage = (good) => ({
  async *list(prefix) {
    yield* (await collect(good.list(prefix))).slice(0, 1000);
  },
});

// The start of a rule, the reason that is given, and a fault that breaks it.
const faults: [string, RegExp, (good) => object][] = [
  [
    'get gives nothing',
    /Not found/,
    (good) => ({ get: async (key) => (await good.get(key)) ?? Promise.reject(new Error('Not found')) }),
  ],
  [
    'get gives exactly',
    /every byte/,
    (good) => ({ put: (key, bytes, options) => good.put(key, Buffer.from(bytes).toString(), options) }),
  ],
  [
    'get gives exactly',
    /part of a larger buffer/,
    (good) => ({ put: (key, bytes, options) => good.put(key, new Uint8Array(bytes.buffer), options) }),
  ],
  [
    'keys that differ',
    /get gave 'a\/b', not 'a_b'/,
    (good) => ({
      get: (key) => good.get(key.replaceAll('/', '_')),
      put: (key, ...rest) => good.put(key.replaceAll('/', '_'), ...rest),
    }),
  ],
  [
    'a put with no condition',
    /put gave false/,
    (good) => ({ put: (key, bytes, { ifVersion = null }) => good.put(key, bytes, { ifVersion }) }),
  ],
  [
    'the version changes',
    /gave 1, not 10/,
    (good) => ({
      get: (key) => good.get(key).then((found) => found && { ...found, version: `${found.bytes.length}` }),
    }),
  ],
  ['ifVersion null', /second put gave true/, ignoresCondition((version) => version === null)],
  ['ifVersion writes only', /older version gave true/, ignoresCondition((version) => version)],
  ['ifVersion does not bring back', /put gave true/, ignoresCondition((_, exists) => !exists)],
  ['at most one of the writers that race to create', /3 of 3/, checksThenWrites((version) => version === null)],
  ['at most one of the writers that race to replace', /3 of 3/, checksThenWrites((version) => version)],
  [
    'a reader sees the whole',
    /get gave 250000 bytes/,
    (good) => ({
      async put(key, bytes, options) {
        if (!(await good.put(key, bytes.subarray(0, bytes.length / 2), options))) return false;
        await setImmediate();
        return good.put(key, bytes);
      },
    }),
  ],
  ['list gives the keys', /gave 5, not 3/, (good) => ({ list: (prefix) => good.list(prefix.slice(0, -1)) })],
  [
    'delete removes',
    /gave 0, not 2/,
    (good) => ({ delete: async (keys) => good.delete((await Promise.all(keys.map(good.list).map(collect))).flat()) }),
  ],
  [
    'delete accepts',
    /No keys/,
    (good) => ({ delete: (keys) => (keys.length > 0 ? good.delete(keys) : Promise.reject(new Error('No keys'))) }),
  ],
  ['list and delete take', /gave 1000, not 1001/, listsOnePage],
  ['list and delete take', /gave 1, not 0/, (good) => ({ delete: (keys) => good.delete(keys.slice(0, 1000)) })],
];

test.each(faults)('a store can break the rule "%s", with %s', async (rule, reason, fault) => {
  const good = memoryStore();
  const error = await checkStore({ ...good, ...fault(good) }).catch((error) => error);
  const rules = new Set(faults.map(([name]) => name));
  expect(error.message).toMatch(new RegExp(`^The store breaks \\d+ of ${rules.size} rules`));
  expect(error.message.split('\n').find((line) => line.startsWith(`- ${rule}`))).toMatch(reason);
});

test('one error lists each broken rule, and the store is left as it was', async () => {
  const good = memoryStore();
  await good.put('theirs/key', 'kept');
  await checkStore(good);
  const broken = { ...good, ...listsOnePage(good), ...ignoresCondition((_, exists) => !exists)(good) };
  const error = await checkStore(broken).catch((error) => error);
  expect(error.message.split('\n')).toEqual([
    'The store breaks 2 of 15 rules.',
    '- ifVersion does not bring back a deleted object: put gave true, not false.',
    '- list and delete take more than a thousand keys: The number of keys from list gave 1000, not 1001.',
  ]);
  expect([...good.objects.keys()]).toEqual(['theirs/key']);
});

test('a store that never answers fails, and does not hang', async () => {
  const silent = { ...memoryStore(), put: () => new Promise<boolean>(() => {}) };
  await expect(checkStore(silent, { timeout: 20 })).rejects.toThrow(/15 of 15 rules.\n.*still waiting after 20 ms/);
});

test('wrong arguments are refused', async () => {
  await expect(checkStore({} as any)).rejects.toThrow('checkStore: store must be an object with the methods');
  await expect(checkStore(memoryStore(), { timeOut: 1 } as any)).rejects.toThrow('"timeOut" is unknown');
});
