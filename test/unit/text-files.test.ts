import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readHistory } from '../../dist/cli/input';
import { parseTypedJson as json } from '../../dist/input/json';
import { newFolder } from '../support/basics';

const DIST = join(__dirname, '..', '..', 'dist');
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');
const windows1252 = (text) => Buffer.from(text, 'latin1');

function folderWith(files) {
  const folder = newFolder();
  for (const [name, content] of Object.entries<any>(files)) writeFileSync(join(folder, name), content);
  return folder;
}

/** In a process of its own, which has the files' folder as its working folder, and Node's own module loader. */
function evaluate(files, module, call) {
  const code = `(async (loaded) => ${call})(require(${JSON.stringify(join(DIST, module))}))
    .then(console.log, (error) => console.log(error.message))`;
  return execFileSync(process.execPath, ['-e', code], { cwd: folderWith(files), encoding: 'utf8' }).trim();
}

test('a history is read as UTF-8, or as the UTF-16 that Windows PowerShell writes', async () => {
  const messages = [{ role: 'user', content: 'café 😀 \ufffd' }];
  const json = `${JSON.stringify({ messages })}\r\n`;
  const files = { plain: json, marked: `\ufeff${json}`, little: utf16(json), big: utf16(json).swap16() };
  const folder = folderWith(files);
  for (const name of Object.keys(files)) expect(await readHistory(join(folder, name))).toEqual(messages);
});

test('a history in another encoding is refused, and never guessed at', async () => {
  const json = '[{"role":"user","content":"café"}]';
  const files = { legacy: windows1252(json), unmarked: Buffer.from('[]', 'utf16le'), cut: utf16(json).subarray(0, -1) };
  const folder = folderWith(files);
  for (const name of Object.keys(files))
    await expect(readHistory(join(folder, name))).rejects.toThrow('It is not UTF-8 text. Save it as UTF-8.');
});

test('a history with a number that would be rounded is refused, and digits in text are not', async () => {
  const history = (order) => `[{"role":"assistant","content":[{"type":"tool_use","input":{"order":${order}}}]}]`;
  const folder = folderWith({ number: history('1180591620717411303'), text: history('"\\"1180591620717411303"') });
  await expect(readHistory(join(folder, 'number'))).rejects.toThrow('1180591620717411303 would be rounded');
  expect(await readHistory(join(folder, 'text'))).toMatchObject([
    { content: [{ input: { order: '"1180591620717411303' } }] },
  ]);
});

test('JSON that a person types is refused if it gives a key two values', () => {
  expect(json('{"a":{"id":1},"b":[{"id":2},{"id":3}]}')).toEqual({ a: { id: 1 }, b: [{ id: 2 }, { id: 3 }] });
  for (const text of ['{"id":1,"id":2}', '[{"to":{"id":null,"\\u0069d":2}}]'])
    expect(() => json(text)).toThrow('"id" is given twice');
});

test('a line of .env that sets nothing does not hide the variable after it', () => {
  const content = '[shop]\nSHOP_A=1\nSHOP_B\nexport SHOP_C=3\nSee below\n# SHOP_D=4\nSHOP_E="two\nlines"\n';
  const names = 'Object.entries(process.env).filter(([name]) => /^\\w*SHOP_/.test(name)).sort().join(" ")';
  const loaded = evaluate({ '.env': content }, 'cli/input', `(await loaded.loadDotEnv(), ${names})`);
  expect(loaded).toBe('SHOP_A,1 SHOP_C,3 SHOP_E,two\nlines');
});

test('.env is read as UTF-16 with a byte order mark, and refused without one', () => {
  const load = (content) => evaluate({ '.env': content }, 'cli/input', '(await loaded.loadDotEnv(), process.env.SHOP)');
  expect(load(utf16('SHOP=café\r\n'))).toBe('café');
  expect(load(Buffer.from('SHOP=cafe\r\n', 'utf16le'))).toBe('.env is not UTF-8 text. Save it as UTF-8.');
});

test('an agents file that is not UTF-8 is refused by name, and so is a file that it imports', () => {
  const agent = (system) => `import { defineAgent } from ${JSON.stringify(join(DIST, 'agent'))};
    import menu from './menu'; export const a = defineAgent({ name: 'a', system: ${system} });`;
  const files = {
    'legacy.ts': windows1252(agent("'café'")),
    'wide.ts': utf16(agent("'café'")),
    'imports.ts': agent('menu'),
    'menu.ts': windows1252("export default 'café';"),
  };
  const loadEach = `{ const said = []; for (const file of ['legacy.ts', 'wide.ts', 'imports.ts'])
    said.push(await loaded.loadAgents(file).then(() => 'loaded', (error) => error.message)); return said.join('|'); }`;
  expect(evaluate(files, 'worker/load-agents', loadEach).split('|')).toEqual(
    ['legacy.ts', 'wide.ts', 'menu.ts'].map((file) => `${file} is not UTF-8 text. Save it as UTF-8.`),
  );
});
