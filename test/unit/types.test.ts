// Runs the compiler on programs that use the built package.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = join(__dirname, '..', '..');
const [GOOD, BAD] = ['good', 'bad'].map((name) => `test/fixtures/types/${name}.ts`);
const OPTIONS = '--ignoreConfig --noEmit --skipLibCheck --strict --module node20 --target es2023 --types node';

let errors: string[];
beforeAll(() => {
  const args = [...OPTIONS.split(' '), '--lib', 'es2024,esnext.disposable', GOOD, BAD];
  const { stdout } = spawnSync(join(ROOT, 'node_modules', '.bin', 'tsc'), args, { cwd: ROOT, encoding: 'utf8' });
  errors = stdout.split(/\n(?! )/).filter(Boolean);
});

test('inline tools and hooks get the context type, and generic code compiles', () => {
  expect(errors.filter((error) => !error.startsWith(BAD))).toEqual([]);
});

test('each mistake is one short error, on its own line, that names the cause', () => {
  const lines = readFileSync(join(ROOT, BAD), 'utf8').split('\n');
  const expected = lines.flatMap((line, index) => {
    const words = /^ *\/\/ Error: (.*)/.exec(line)?.[1];
    return words ? [{ line: index + 2, error: expect.stringContaining(words), isShort: true }] : [];
  });
  const found = errors.map((error) => ({
    line: Number(/\((\d+),/.exec(error)?.[1]),
    error,
    isShort: error.split('\n').length <= 4,
  }));
  expect(found).not.toEqual([]);
  expect(found).toEqual(expected);
});
