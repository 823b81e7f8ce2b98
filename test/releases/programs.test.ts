// The first promise: a program written against a release keeps working.
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = join(__dirname, '..', '..');
const releases = readdirSync(__dirname).filter((name) => /^\d+\.\d+\.\d+$/.test(name));

describe.each(releases)('release %s', (release) => {
  test('a program that uses all of its types still compiles', () => {
    const options = '--strict --module node20 --target es2023 --lib es2024,esnext.disposable --types node';
    const { status, stdout } = spawnSync(
      join(ROOT, 'node_modules', '.bin', 'tsc'),
      ['--ignoreConfig', '--noEmit', '--skipLibCheck', ...options.split(' '), join(__dirname, release, 'program.ts')],
      { cwd: ROOT, encoding: 'utf8' },
    );
    expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
  });

  test('its exports, commands, flags and wire names are all still there', () => {
    const released = JSON.parse(readFileSync(join(__dirname, release, 'surface.json'), 'utf8'));
    const today = JSON.parse(execFileSync(process.execPath, [join(__dirname, 'surface.js')], { encoding: 'utf8' }));
    for (const kind of ['exports', 'commandLine', 'wireNames'])
      expect(released[kind].filter((name) => !today[kind].includes(name))).toEqual([]);
    expect(Object.keys(released.required).filter((name) => today.required[name] > released.required[name])).toEqual([]);
  });
});
