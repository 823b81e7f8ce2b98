import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { folderStore } from 'durable-claude/stores';
import { checkStore } from 'durable-claude/testing';
import { afterTest, collect, eventually, newFolder } from '../support/basics';

const WRITER = join(__dirname, '../fixtures/folder-writer.js');
const KEY = 'default/chat/head';
const onPosix = process.platform === 'win32' ? test.skip : test;

function setUp() {
  const folder = newFolder();
  const store = folderStore(folder);
  return {
    folder,
    store,
    onDisk: () => readdirSync(folder, { recursive: true }).map(String).sort(),
    text: async (key) => (await store.get(key))?.bytes.toString(),
    erase: async (prefix) => store.delete(await collect(store.list(prefix))),
    writer: (...args) => {
      const child = spawn(process.execPath, [WRITER, folder, ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
      let output = '';
      child.stdout.on('data', (chunk) => (output += chunk));
      const ended = once(child, 'close').then(([code]) => ({ code, output }));
      afterTest(() => (child.kill('SIGKILL'), ended));
      return { child, ended, output: () => output };
    },
  };
}

test('it keeps every rule of a store, and nothing is left on disk', async () => {
  const { store, onDisk } = setUp();
  await checkStore(store);
  expect(onDisk()).toEqual([]);
});

onPosix('only a write makes folders, and they are private', async () => {
  const { folder, onDisk } = setUp();
  const store = folderStore(relative(process.cwd(), join(folder, 'a/b')));
  expect(await store.get(KEY)).toBeUndefined();
  expect(await collect(store.list('default/'))).toEqual([]);
  await store.delete([KEY]);
  expect(onDisk()).toEqual([]);

  await store.put('c/d', Buffer.from('one'));
  const modes = onDisk().map((path) => `${path} ${(statSync(join(folder, path)).mode & 0o777).toString(8)}`);
  expect(modes).toEqual(['a 700', 'a/b 700', 'a/b/c 700', 'a/b/c/d 600']);
});

test.each(['', '..', '../a', 'a/../../b', '/a', 'a//b', '.a', 'a.', 'A', 'a\\b', 'c:', 'a\n', 'a\0', 'é', undefined])(
  '%j is refused as a key or in a prefix',
  async (key) => {
    const { store, text, onDisk } = setUp();
    await store.put('kept', Buffer.from('one'));
    await expect(store.get(key)).rejects.toThrow('is not a key of a store');
    await expect(store.put(key, Buffer.from('one'))).rejects.toThrow('is not a key of a store');
    await expect(store.delete(['kept', key])).rejects.toThrow('is not a key of a store');
    await expect(collect(store.list(key === undefined ? 'a' : `${key}/`))).rejects.toThrow('is not a prefix');
    expect([await text('kept'), onDisk()]).toEqual(['one', ['kept']]);
  },
);

test('a path that cannot be a folder is an error, not an empty store', async () => {
  expect(() => folderStore('')).toThrow('folderStore: path must be text');
  const file = join(newFolder(), 'file');
  writeFileSync(file, '');
  await expect(folderStore(file).get(KEY)).rejects.toThrow('ENOTDIR');
  await expect(folderStore(file).put(KEY, Buffer.from('one'))).rejects.toThrow(file);
});

test('a key cannot be both an object and the start of other keys', async () => {
  const { store, onDisk } = setUp();
  await store.put('a/b', Buffer.from('one'));
  await expect(store.put('a/b/c', Buffer.from('two'))).rejects.toThrow('is a file, so no key can lie below it');
  await expect(store.put('a', Buffer.from('two'))).rejects.toThrow(/EISDIR|EPERM/);
  expect(onDisk()).toEqual(['a', join('a', 'b')]);
});

onPosix('no link inside the folder is followed, though the folder itself may be one', async () => {
  const { folder, store, erase } = setUp();
  const outside = newFolder();
  writeFileSync(join(outside, 'secret'), 'theirs');
  mkdirSync(join(folder, 'a'));
  symlinkSync(outside, join(folder, 'a/folder'));
  symlinkSync(outside, join(folder, 'a/.drafted.tmp'));
  symlinkSync(join(outside, 'secret'), join(folder, 'a/file'));

  for (const key of ['a/folder/secret', 'a/file']) await expect(store.get(key)).rejects.toThrow('is a link');
  for (const key of ['a/folder/new', 'a/drafted'])
    await expect(store.put(key, Buffer.from('ours'))).rejects.toThrow('is a link');
  await expect(store.delete(['a/folder/secret'])).rejects.toThrow('is a link');
  await expect(collect(store.list('a/folder/'))).rejects.toThrow('is a link');
  await store.put('a/file', Buffer.from('ours'));
  await erase('a/');
  expect(readdirSync(folder)).toEqual([]);
  expect([readdirSync(outside), readFileSync(join(outside, 'secret'), 'utf8')]).toEqual([['secret'], 'theirs']);

  symlinkSync(outside, join(folder, 'root'));
  expect((await folderStore(join(folder, 'root')).get('secret')).bytes.toString()).toBe('theirs');
});

test('processes that race to count lose no write', async () => {
  const { writer, text, onDisk } = setUp();
  const results = await Promise.all([1, 2, 3, 4].map(() => writer('count', 'count', '50').ended));
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
  expect([await text('count'), onDisk()]).toEqual(['200', ['count']]);
});

test('a write succeeds while its neighbours are erased and their folders removed', async () => {
  const { store, text, erase, onDisk } = setUp();
  const churn = async (chat) => {
    for (let round = 0; round < 40; round++) {
      expect(await store.put(`default/${chat}/parts/0`, Buffer.from(chat), { ifVersion: null })).toBe(true);
      expect(await text(`default/${chat}/parts/0`)).toBe(chat);
      await erase(`default/${chat}/`);
    }
  };
  await Promise.all(['a', 'b', 'c'].map(churn));
  expect(onDisk()).toEqual([]);
});

onPosix('wherever a writer is killed, its object is whole or absent, and erasing leaves nothing', async () => {
  const { writer, text, erase, onDisk } = setUp();
  const outcomes = new Set();
  for (let at = 1; (await writer('interrupt', KEY, 'SIGKILL', String(at)).ended).code !== 0; at++) {
    outcomes.add(await text(KEY));
    await erase('default/chat/');
    expect({ at, left: onDisk() }).toEqual({ at, left: [] });
    expect(at).toBeLessThan(50);
  }
  expect(outcomes).toEqual(new Set([undefined, 'theirs']));
});

onPosix('a writer that is killed with the lock does not keep others out', async () => {
  const { store, writer, text, onDisk } = setUp();
  expect(await writer('interrupt', KEY, 'SIGKILL', 'last-rename').ended).toMatchObject({ code: null });
  await expect(store.put(KEY, Buffer.from('late'), { signal: AbortSignal.timeout(100) })).rejects.toThrow(/timeout/);
  expect(await store.put(KEY, Buffer.from('ours'), { ifVersion: null })).toBe(true);
  expect([await text(KEY), onDisk()]).toEqual(['ours', ['default', 'default/chat', KEY]]);
});

onPosix.each(['replaced', 'deleted'])('a writer that stalls with the lock loses, if the object is %s', async (how) => {
  const { store, writer, text } = setUp();
  await store.put(KEY, Buffer.from('old'));
  const { version } = await store.get(KEY);
  const stalled = writer('interrupt', KEY, 'SIGSTOP', 'last-rename');
  await eventually(stalled.output);

  if (how === 'deleted') await store.delete([KEY]);
  else expect(await store.put(KEY, Buffer.from('ours'), { ifVersion: version })).toBe(true);
  await eventually(() => (stalled.child.kill('SIGCONT'), stalled.output().match(/true|false/)));
  expect(await stalled.ended).toEqual({ code: 0, output: 'interrupted\nfalse\n' });
  expect(await text(KEY)).toBe(how === 'deleted' ? undefined : 'ours');
});

onPosix('a write that finds no room leaves the old object, and nothing else', async () => {
  const { folder, store, text, onDisk } = setUp();
  await store.put(KEY, Buffer.from('old'));
  for (const key of [KEY, 'other/chat/head']) {
    const limited = ['-c', 'ulimit -f 100 && exec "$@"', 'sh', process.execPath, WRITER, folder, 'large', key];
    expect(execFileSync('sh', limited, { encoding: 'utf8' })).toBe('EFBIG\n');
  }
  expect([await text(KEY), onDisk()]).toEqual(['old', ['default', 'default/chat', KEY]]);
});
