import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import snapshot from './surface.json';

// A name that goes, or changes, needs an upgrade step in CHANGELOG.md.
test('the exports, commands, flags and wire names are those in the snapshot', () => {
  const today = execFileSync(process.execPath, [join(__dirname, 'surface.js')], { encoding: 'utf8' });
  expect(JSON.parse(today)).toEqual(snapshot);
});
