import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { printable, shellWord } from '../../dist/cli/terminal/escape';
import { loadAgents } from '../../dist/worker/load-agents';
import { newFolder } from '../support/basics';

const LIBRARY = JSON.stringify(require.resolve('durable-claude'));

function folderWith(files) {
  const folder = newFolder();
  for (const [name, content] of Object.entries<string>(files)) writeFileSync(join(folder, name), content);
  return folder;
}

describe('an agents file', () => {
  const agent = (name) => `defineAgent({ name: '${name}' })`;
  const esm = `import { defineAgent } from ${LIBRARY};`;
  const cjs = `const { defineAgent } = require(${LIBRARY});`;

  test('may be TypeScript, ESM or CommonJS, with its agents exported in any way', () => {
    const files = {
      'a.ts': `${esm} await 0; export const a: unknown = ${agent('a')}; export default a; export const n = 1;`,
      'b.mjs': `${esm} export default [${agent('b')}, ${agent('c')}];`,
      'c.cjs': `${cjs} module.exports = { d: ${agent('d')} };`,
      'd.cjs': `${cjs} module.exports = ${agent('e')};`,
    };
    const dir = folderWith(files);
    const loader = JSON.stringify(require.resolve('../../dist/worker/load-agents'));
    const code = `Promise.all(process.argv.slice(1).map(require(${loader}).loadAgents)).then((all) =>
      console.log(all.map(({ agents }) => agents.map(({ name }) => name).join('+')).join(' ')))`;
    const names = execFileSync(process.execPath, ['-e', code, ...Object.keys(files)], { cwd: dir, encoding: 'utf8' });
    expect(names).toBe('a b+c d e\n');
  });

  test('is refused if it is missing, broken or has no agent', async () => {
    const dir = folderWith({ 'none.ts': 'export const a = 1;', 'bad.ts': 'throw Error("Oops");' });
    await expect(loadAgents(join(dir, 'absent.ts'))).rejects.toThrow('There is no agents file at');
    await expect(loadAgents(join(dir, 'bad.ts'))).rejects.toThrow(/Could not load .*bad\.ts: .*Oops/);
    await expect(loadAgents(join(dir, 'none.ts'))).rejects.toThrow('exports no agent');
  });

  const codec = '{ encode() {}, decode() {} }';
  test.each([
    [`dataConverter: { payloadCodec: [${codec}] }`, 'the option "dataConverter.payloadCodec" is unknown'],
    [`dataConverter: ${codec}`, 'the option "dataConverter.encode" is unknown'],
    ['dataConverter: { payloadCodecs: [{}] }', 'dataConverter.payloadCodecs[0] must be a codec'],
    [`converter: { payloadCodecs: [${codec}] }`, 'exports a data converter as converter'],
    ["anthropic: { apiKey: 'made-up' }", 'anthropic must be a Claude client'],
    ['sameCall: true', 'sameCall must be a function'],
    ['sameAnswer: null', 'sameAnswer must be a function'],
  ])('is refused if it exports %s', async (exported, reason) => {
    const dir = folderWith({ 'a.cjs': `${cjs} module.exports = { a: ${agent('a')}, ${exported} };` });
    await expect(loadAgents(join(dir, 'a.cjs'))).rejects.toThrow(reason);
  });
});

test('control characters are spelled out, and ordinary text in any script is left alone', () => {
  expect(printable('\x1b[2J\x9b1m\x07\x08\u202e')).toBe('\\u001b[2J\\u009b1m\\u0007\\u0008\\u202e');
  const ordinary = 'a\tb\n👩‍👩‍👧 שלום\u200f 日本語';
  expect(printable(ordinary)).toBe(ordinary);
});

test('a suggested command gives the shell the same words back', () => {
  const words = ['plain', 'two words', `it's "$(date)" \\ *`, 'line\nbreak \x1b[0m é'];
  const echoed = execFileSync('bash', ['-c', `printf '%s\\0' ${words.map(shellWord).join(' ')}`], { encoding: 'utf8' });
  expect(echoed.split('\0').slice(0, -1)).toEqual(words);
});
