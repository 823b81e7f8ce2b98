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

test('a cut never splits an emoji, in a string or in blocks', () => {
  const long = 'abcd😀😀';
  expect(toResult(long, 7).content).toMatch(/^abcd😀\n/);
  expect(toResult([text(long), text(long)], 7).content).toEqual([
    text('abcd😀'),
    text(expect.stringContaining('Truncated')),
  ]);
});

test('an error result is always text, and never empty', () => {
  expect(toErrorResult([text('No such order')], ROOMY)).toMatchObject({ isError: true, content: 'No such order' });
  expect(toErrorResult(' ', ROOMY).content).toBe('The tool reported an error, and gave no reason.');
});
