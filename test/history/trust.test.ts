import { randomBytes } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { defineAgent, subAgent } from 'durable-claude';
import { folderStore } from 'durable-claude/stores';
import { aesGcmCodec } from '../../examples/encryption/codec';
import { answer, eventually, latch, newFolder, newId } from '../support';
import { filesIn, historyStage, saidFrom, saidIn, useForgetfulServer, wordsOf } from './support';

const afterRetention = useForgetfulServer();

/** A folder store that first does whatever `before` has for the method. */
function faultyStore(folder = newFolder()) {
  const real = folderStore(folder);
  const before: any = {};
  const method =
    (name) =>
    async (...args) => (await before[name]?.(...args), real[name](...args));
  return {
    folder,
    before,
    store: { get: method('get'), put: method('put'), delete: method('delete'), list: (prefix) => real.list(prefix) },
  };
}

const untilRetrying = (chat, pattern) =>
  eventually(async () => (await chat.state()).retrying?.find(({ reason }) => pattern.test(reason)));

const failureWith = (text) => ({ code: 'store_failed', message: expect.stringContaining(text) });

test('a store that is full, and then slow, delays the turn with its reason and loses nothing', async () => {
  const { store, before } = faultyStore();
  const { chat, talk, claude, worker } = await historyStage({ store });
  await talk(1, 1);
  before.put = () => Promise.reject(Object.assign(new Error('no space left on device'), { code: 'ENOSPC' }));
  const turns = [await chat.send(wordsOf(2), { messageId: 'm2' }), await chat.send(wordsOf(3), { messageId: 'm3' })];
  await untilRetrying(chat, /The store failed to write ".+": no space left on device/);
  before.put = () => new Promise(() => {});
  await untilRetrying(chat, /gave no answer in \d+ s/);
  await expect(turns[0].result({ timeout: 500 })).rejects.toMatchObject({ code: 'timeout' });
  expect([claude.requests.length, (await chat.state()).status]).toEqual([2, 'running']);

  before.put = undefined;
  await turns[1].result();
  await worker.stop();
  expect(saidIn(await chat.turns())).toEqual(saidFrom(1, 3));
}, 150_000);

test('a client waits for a store that is down, and says why', async () => {
  const { store, before } = faultyStore();
  const { chat, clientWith, id } = await historyStage({ store });
  before.get = () => Promise.reject(new Error('connection refused'));
  await expect(chat.send('Hello', { timeout: 700 })).rejects.toThrow(
    /Timed out.*The store failed to read.*connection refused/,
  );
  const sending = chat.send('Hello there');
  before.get = undefined;
  expect((await (await sending).result()).text).toBe('Re: Hello there');

  const denied = {
    ...store,
    get: () => Promise.reject(Object.assign(new Error('permission denied'), { code: 'EACCES' })),
  };
  await expect(clientWith(denied).get(`${id}-2`).turns()).rejects.toMatchObject(failureWith('permission denied'));
});

test('a missing or damaged object is an error that names it', async () => {
  const { chat, talk, client, id, folder, worker, store } = await historyStage({ store: true });
  await talk(1, 6);
  await chat.close();
  await client.workflow.getHandle(id).result();
  await worker.stop();

  // An attempt that a rollover cut short can leave an object that nothing names.
  const reads = jest.spyOn(store, 'get');
  await chat.export();
  const keys = [...new Set<string>(reads.mock.calls.map(([key]) => key as string))];
  expect(keys.length).toBeGreaterThan(4);
  const [head, part] = [keys.find((key) => key.endsWith('head')), keys.find((key) => !key.endsWith('head'))];
  for (const key of keys) {
    const path = join(folder, key);
    const bytes = readFileSync(path);
    expect(JSON.parse(bytes.toString().split('\n')[0])).toMatchObject({ format: 1 });
    for (const [harm, word] of [
      [() => rmSync(path), 'missing'],
      [() => writeFileSync(path, bytes.subarray(0, -9)), 'damaged'],
      [() => writeFileSync(path, ''), 'damaged'],
      [
        () => writeFileSync(path, bytes.toString().replace('Message', 'Massage').replace('summar', 'simmer')),
        'damaged',
      ],
      [() => writeFileSync(path, readFileSync(join(folder, key === part ? head : part))), 'damaged'],
      [() => writeFileSync(path, bytes.toString().replace('"format":1', '"format":2')), 'newer'],
    ] as const) {
      harm();
      const isHarmed = word === 'missing' || !readFileSync(path).equals(bytes);
      const failure = await chat.export().then(
        () => undefined,
        (error) => error,
      );
      if (isHarmed)
        expect(failure).toMatchObject({ code: 'store_failed', message: expect.stringMatching(`"${key}".*${word}`) });
      writeFileSync(path, bytes);
    }
  }
  expect(saidIn(await chat.turns())).toEqual(saidFrom(1, 6));
});

test('a worker or a client that lacks the conversation’s store says so', async () => {
  const { chat, talk, id, worker, start, clientWith } = await historyStage({ store: true });
  await talk(1, 14);
  const otherFolder = newFolder();
  for (const [other, said] of [
    [undefined, 'this client has none'],
    [folderStore(otherFolder), "not the conversation's store"],
  ] as const) {
    const handle = clientWith(other).get(id);
    expect(saidIn(await handle.turns({ limit: 1 }))).toEqual(saidFrom(14, 14));
    await expect(handle.turns()).rejects.toMatchObject(failureWith(said));
    await expect(handle.delete()).rejects.toMatchObject(failureWith(said));
  }

  await worker.stop();
  const turn = await chat.send(wordsOf(15), { messageId: 'm15' });
  for (const [store, said] of [
    [undefined, /worker has no store/],
    [folderStore(otherFolder), /not the conversation's store/],
  ] as const) {
    const lacking = await start({ store });
    await untilRetrying(chat, said);
    await lacking.stop();
  }
  expect(readdirSync(otherFolder)).toEqual([]);
  await start();
  await turn.result();
  expect(saidIn(await chat.turns())).toEqual(saidFrom(1, 15));
});

test('a worker whose folder has gone begins no other store, and two stores can be merged', async () => {
  const { chat, talk, agents, folder, worker, start } = await historyStage({ store: true });
  await talk(1, 1);
  const away = join(newFolder(), 'away');
  renameSync(folder, away);
  const fresh = agents.conversation('test', { id: newId() });
  const turn = await fresh.send('Hello there');
  await untilRetrying(fresh, /"store-id" is missing/);

  await worker.stop();
  await start();
  await turn.result();
  const ids = [away, folder].map((each) => readFileSync(join(each, 'store-id'), 'utf8')).join('');
  cpSync(away, folder, { recursive: true });
  writeFileSync(join(folder, 'store-id'), ids);
  await Promise.all([talk(2, 2), answer(fresh, 'Hello again')]);
  expect([(await chat.turns()).length, (await fresh.turns()).length]).toEqual([2, 2]);
});

test('a client that lacks the codec is told so', async () => {
  const dataConverter = { payloadCodecs: [aesGcmCodec({ one: randomBytes(32) }, 'one')] };
  const { agents, id, store } = await historyStage({ store: true, dataConverter });
  await agents.run('test', { id, message: 'Hello there' });
  await expect((await afterRetention({ store })).agents.get(id).turns()).rejects.toMatchObject(failureWith('codec'));
  expect(await (await afterRetention({ store, dataConverter })).agents.get(id).turns()).toHaveLength(1);
});

test('what `onMessage` takes out of a message is never stored', async () => {
  const onMessage = ({ message }) => ({ message: message.replace('4111', '####') });
  const { chat, folder } = await historyStage({ store: true, onMessage });
  const turns = [];
  for (let number = 1; number <= 6; number++) turns.push(await chat.send(`${wordsOf(number)} 4111-1111`));
  await turns.at(-1).result();
  const stored = filesIn(folder)
    .map((key) => readFileSync(join(folder, key), 'utf8'))
    .join('');
  expect([stored.includes('####-1111'), stored.includes('4111-1111')]).toEqual([true, false]);
});

test('no id reaches another’s objects, or a path outside the folder', async () => {
  const parent = newFolder();
  const store = folderStore(join(parent, 'a', 'store'));
  const { agents, id } = await historyStage({ store });
  const ids = [
    id,
    `${id}/`,
    `${id}/head`,
    `${id}/../${id}`,
    `../../../${id}`,
    `/${id}`,
    id.toUpperCase(),
    `${id}\\..\\é 😀`,
    id.padEnd(255, 'x'),
  ];
  await Promise.all(
    ids.map((each, index) => agents.run('test', { id: each, message: `Number ${index}`, owner: '../..' })),
  );
  expect(
    filesIn(parent).filter((key) => !/^a\/store\/(store-id|default\/(owners|[0-9a-f]{64})\/[a-z0-9/-]+)$/.test(key)),
  ).toEqual([]);

  const later = (await afterRetention({ store })).agents;
  await later.get(id).delete();
  await expect(later.get(id).turns()).rejects.toMatchObject({ code: 'not_found' });
  for (const [index, each] of ids.entries())
    if (index > 0) expect((await later.get(each).turns())[0].message).toBe(`Number ${index}`);
});

test('delete leaves nothing, of sub-agents either, even once Temporal has forgotten them', async () => {
  const tools = [subAgent(defineAgent({ name: 'helper' }), { description: 'Helps.' })];
  const { chat, talk, id, folder, worker } = await historyStage({ store: true, tools });
  await answer(chat, 'call helper');
  await talk(1, 4);
  await worker.stop();
  expect(filesIn(folder).filter((key) => key.endsWith('head'))).toHaveLength(2);
  const copy = newFolder();
  cpSync(folder, copy, { recursive: true });

  const later = (await afterRetention({ store: folderStore(copy) })).agents;
  await later.conversation('test', { id, owner: 'ann' }).delete();
  expect(readdirSync(copy)).toEqual(['store-id']);
  await expect(later.get(id).state()).rejects.toMatchObject({ code: 'not_found' });
});

test.each(['head', 'parts'])(
  'a write to its %s that lands after a delete takes itself back',
  async (what) => {
    const { store, before, folder } = faultyStore();
    const { agents } = await historyStage({ store });
    const [reached, released] = [latch(), latch()];
    before.put = (key) => (key.includes(what) ? (reached.open(), released.opened) : undefined);
    const chat = agents.conversation('test', { id: newId() });
    await chat.send(what === 'head' ? 'Hello there' : wordsOf(1).repeat(3));
    await reached.opened;
    await chat.delete();

    const undone = latch();
    before.delete = undone.open;
    released.open();
    expect(await undone.opened).toEqual([expect.stringContaining(what)]);
    await eventually(() => readdirSync(folder).length === 1);
  },
  150_000,
);
