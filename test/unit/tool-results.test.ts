import { execFileSync } from 'node:child_process';
import { toErrorResult, toResult } from '../../dist/activities/tools/tool-result';

const ROOMY = 100_000;
const image = { type: 'image', source: { type: 'url', url: 'https://example.com/a.png' } };
const document = { type: 'document', source: { type: 'text', media_type: 'text/plain', data: 'Terms' } };
const text = (value) => ({ type: 'text', text: value });

test.each([
  ['a string', 'plain', 'plain'],
  ['zero', 0, '0'],
  ['false', false, 'false'],
  ['null', null, 'null'],
  ['a date', new Date(0), '"1970-01-01T00:00:00.000Z"'],
  ['an empty list', [], '[]'],
  ['rows that look like blocks', [{ ...text('a row'), id: 1 }], '[{"type":"text","text":"a row","id":1}]'],
  ['an image', image, [image]],
  ['text and a document', [text('See'), document], [text('See'), document]],
  ['an empty string', '', '(no output)'],
  ['nothing', undefined, '(no output)'],
  ['half an emoji', 'a\udc00', 'a\ufffd'],
])('a tool may return %s', (_, value, content) => {
  expect(toResult(value, ROOMY)).toEqual({ type: 'result', content });
});

const circular: any = {};
circular.self = circular;
class Secretive {
  #value = 1;
  read() {
    return this.#value;
  }
}

test.each([
  ['a Map', new Map([[1, 2]]), 'it is of type Map'],
  ['a Set', { tags: new Set([1]) }, '"tags" is of type Set'],
  ['NaN', [NaN], '"0" is NaN'],
  ['a Buffer', { b: Buffer.from('x') }, '"b" is binary data'],
  ['an Error', new Error('x'), 'it is of type Error'],
  ['a function', () => 1, 'it is a function'],
  ['a circle', circular, 'Converting circular structure'],
  ['only private fields', new Secretive(), 'it is a Secretive with no public fields'],
])('a result with %s becomes an error that says why', (_, value, reason) => {
  expect(toResult(value, ROOMY)).toMatchObject({
    isError: true,
    content: expect.stringContaining(`cannot be shown as JSON: ${reason}`),
  });
});

test('an error that a result throws when it is read stays away from Claude', () => {
  const row = { toJSON: () => JSON.parse('postgres://app:secret@db') };
  expect(toResult(row, ROOMY).content).toBe(
    'The tool ran, but its result cannot be shown as JSON: SyntaxError. This is a fault in the tool.',
  );
});

const notice = text(expect.stringMatching(/^\[Truncated/));

test('a long result keeps its start and its end, as text, as JSON and as an error', () => {
  const log = `START${'.'.repeat(299_989)}FAILED`;
  const cut = /^START\.{49995}\n\n\[Truncated: 100000 of 300000 characters[^\]]*\]\n\n\.{49994}FAILED$/;
  expect(toResult(log, ROOMY).content).toMatch(cut);
  expect(toErrorResult(log, ROOMY).content).toMatch(cut);
  expect(toResult({ log, exit: 1 }, ROOMY).content).toMatch(/^{"log":"START.*Truncated.*FAILED","exit":1}$/s);
});

test('blocks are cut as one text, and other blocks stay', () => {
  const blocks = [text('ab'), text('cdef'), image, text('gh'), text('ijk'), text('l')];
  expect(toResult(blocks, 6).content).toEqual([text('ab'), text('c'), notice, image, text('jk'), text('l')]);
  expect(toResult([text('abc'), text('x'), text('def')], 6).content).toEqual([text('abc'), notice, text('def')]);
  expect(toResult(blocks, 12).content).toEqual(blocks);
});

test('a cut never splits an emoji, in a string or in blocks', () => {
  const long = 'ab😀😀😀😀cd';
  expect(toResult(long, 10).content).toMatch(/^ab😀\n.*\n😀cd$/su);
  expect(toResult([text(long)], 10).content).toEqual([text('ab😀'), notice, text('😀cd')]);
});

test('what is cut is freed, whether the library or the tool cut it', () => {
  const script = `
    const { toResult } = require(${JSON.stringify(require.resolve('../../dist/activities/tools/tool-result'))});
    const forms = [(text) => [{ type: 'text', text }], (text) => text, (text) => text.slice(-1000)];
    const heap = () => (gc(), process.memoryUsage().heapUsed);
    const before = heap();
    const kept = forms.map((form) => [1, 2].map((n) => toResult(form(Buffer.alloc(1e7, 96 + n).toString()), 1e5)));
    /./.test('The last text that a pattern was tried on stays alive.');
    console.log(JSON.stringify([heap() - before, kept.flat().length]));`;
  const [bytes, count] = JSON.parse(execFileSync(process.execPath, ['--expose-gc', '-e', script]).toString());
  expect(count).toBe(6);
  expect(bytes).toBeLessThan(5e6);
});

test('an error result is always text, and never empty', () => {
  expect(toErrorResult([text('No such order')], ROOMY)).toMatchObject({ isError: true, content: 'No such order' });
  expect(toErrorResult(' ', ROOMY).content).toBe('The tool reported an error, and gave no reason.');
});
