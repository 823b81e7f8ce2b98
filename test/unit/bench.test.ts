import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { median, spread, targetsTable } from '../../bench/report/figures';
import { writeSection } from '../../bench/report/page';
import { Child } from '../../bench/rig/child';
import { interleave, pairedRatio } from '../../bench/sections/section';
import { lookUp, promptOf } from '../../bench/task';
import { childEnvironment } from '../../dev-server/child-environment';

const target = (value, bound = 'at most') => ({ measure: 'Time', value, bound, limit: 2, unit: 's' });

describe('figures', () => {
  test('a median is the middle of the samples, in numeric order', () => {
    expect([median([100, 9, 20]), median([4, 1, 2, 3]), median([])]).toEqual([20, 2.5, NaN]);
    expect(spread([1234.5, 0.12345, 20])).toBe('20 (0.123 to 1,235)');
  });

  test.each([
    [2, 'at most', 'met'],
    [2.001, 'at most', '**missed**'],
    [2, 'at least', 'met'],
    [1.999, 'at least', '**missed**'],
    [2, 'under', '**missed**'],
    [NaN, 'at most', '**missed**'],
  ])('%d against %s 2 is %s', (value, bound, result) => {
    expect(targetsTable([target(value, bound)])).toContain(`| ${result} |`);
  });

  test('contenders take turns, and each round starts with another', async () => {
    const order = [];
    const results = await interleave(['a', 'b', 'c'], 3, async (name) => order.push(name));
    expect(order.join('')).toBe('abcbcacab');
    expect(results[0]).toEqual({ entrant: 'a', samples: [1, 6, 8] });
  });

  test('a contender with fewer rounds is compared in the rounds that it had', async () => {
    const order = [];
    const [a, b] = await interleave(
      ['a', 'b', 'c'],
      (name) => (name === 'b' ? 1 : 3),
      async (name) => order.push(name),
    );
    expect(order.join('')).toBe('abccaac');
    expect([pairedRatio(a.samples, b.samples).value, pairedRatio(b.samples, a.samples).value]).toEqual([0.5, 2]);
    expect(pairedRatio(a.samples, undefined).value).toBeNaN();
  });
});

test('writing a section changes its own figures and keeps those of the others', () => {
  const root = mkdtempSync(join(tmpdir(), 'bench-page-'));
  const read = (file) => readFileSync(join(root, file), 'utf8');
  const write = (name, value, machine) => {
    const panels = [{ title: `${name} panel ${value}`, bars: [{ label: 'One', value }] }];
    const report = {
      text: `${name} took $& ${value}`,
      targets: [{ ...target(value), measure: name }],
      panels,
      machine,
    };
    return writeSection(root, ['steps', 'idle'], name, report);
  };
  try {
    for (const folder of ['docs', 'bench']) mkdirSync(join(root, folder));
    copyFileSync(join(__dirname, '../../docs/benchmarks.md'), join(root, 'docs/benchmarks.md'));
    write('idle', 1, 'Old machine');
    write('steps', 1, 'Old machine');
    write('steps', 3, 'New machine');

    const page = read('docs/benchmarks.md');
    expect(page.match(/\w+ took \$& \d/g)).toEqual(['steps took $& 3', 'idle took $& 1']);
    expect(page).toMatch(/\| steps +\| at most 2 s \| 3 +\| \*\*missed\*\* \|\n\| idle +\| at most 2 s \| 1 +\| met/);
    expect(page).toContain('New machine: `steps`.\n\nOld machine: `idle`.');
    expect(read('docs/images/benchmark.svg').match(/\w+ panel \d/g)).toEqual(['steps panel 3', 'idle panel 1']);
  } finally {
    rmSync(root, { recursive: true });
  }
});

test('the mock refuses a request that lost a result or passes the window', async () => {
  const mock = new Child(join(__dirname, '../../bench/rig/mock.ts'), childEnvironment());
  try {
    const url = await mock.call('listen');
    const task = { id: 'one', steps: 3, bytes: 100, contextWindow: 1000 };
    await mock.call('expect', task);
    const ask = async (steps, bytes = 100) => {
      const messages = [promptOf(task), ...steps.map((step) => lookUp({ step, bytes }))];
      const body = JSON.stringify({ tools: [{ input_schema: {} }], messages });
      const { content, error } = await (await fetch(url, { method: 'POST', body })).json();
      return error?.message ?? content[0].input?.step ?? content[0].text;
    };
    expect([await ask([]), await ask([1]), await ask([1, 2]), await ask([1, 2, 3])]).toEqual([1, 2, 3, 'Done.']);
    expect(await ask([1, 3])).toBe('Result 3 follows result 1.');
    expect(await ask([2, 3])).toBe('Result 2 follows result 0.');
    expect(await ask([1], 5000)).toMatch(/^prompt is too long: \d+ tokens > 1000 maximum$/);
  } finally {
    await mock.kill();
  }
});
