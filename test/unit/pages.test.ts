import fc from 'fast-check';
import { byteLength } from '../../dist/protocol/limits';
import { cutText, MAX_INLINE_BYTES, pack, PAGE_CHARS, pageOfLines, readLines } from '../../dist/protocol/pages';

/** What a page may take of Temporal's 2 MB, with room for the fields around its text. */
const MAX_PAGE_BYTES = 1_201_000;
const encodedBytes = (page) => Buffer.byteLength(JSON.stringify(page));
const LONG_TEXTS = [
  ['ASCII', 'a'.repeat(2_100_000)],
  ['quotes', '"'.repeat(700_000)],
  ['three-byte characters', '日'.repeat(900_000)],
  ['emoji at even places', '😀'.repeat(600_000)],
  ['emoji at odd places', `a${'😀'.repeat(600_000)}`],
];

test('text is measured as UTF-8', () => {
  const isExact = (text) => byteLength(text) === Buffer.byteLength(text);
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom('a', '\x7f', '\x80', '\u07ff', '\u0800', '\uffff', '😀') }), isExact),
    { seed: 1 },
  );
});

test('a cut stops short of half an emoji', () => {
  expect([0, 1, 2, 3, 4].map((length) => cutText('a😀', length))).toEqual(['', 'a', 'a', 'a😀', 'a😀']);
});

describe('a value on its way into a workflow', () => {
  test('goes inline up to the limit in bytes, and by key beyond it', () => {
    const fits = 'é'.repeat((MAX_INLINE_BYTES - 2) / 2);
    expect(pack(fits, 'k')).toEqual({ parcel: { value: fits }, pages: [] });
    expect(pack(`${fits}a`, 'k')).toMatchObject({ parcel: { key: 'k' }, pages: [{ key: 'k', offset: 0 }] });
  });

  test.each(LONG_TEXTS)('of %s makes pages that fit a payload and join up again', (_, value) => {
    const json = JSON.stringify(value);
    let joined = '';
    for (const page of pack(value, 'k').pages) {
      const { text, ...place } = page;
      expect(place).toEqual({ key: 'k', size: json.length, bytes: Buffer.byteLength(json), offset: joined.length });
      expect(text.isWellFormed()).toBe(true);
      expect(encodedBytes(page)).toBeLessThan(MAX_PAGE_BYTES);
      joined += text;
    }
    // A failed comparison of megabytes would flood the report.
    expect(joined === json).toBe(true);
  });
});

describe('a view on its way out', () => {
  const LONG = 'a'.repeat(3 * PAGE_CHARS);
  /** Reads a view that is `first` for its first page, and `later` from then on. */
  function readChanging(first, later, laterVersion) {
    let reads = 0;
    return readLines(async (offset) =>
      reads++ === 0 ? pageOfLines(first, offset, 1) : pageOfLines(later, offset, laterVersion),
    );
  }

  test('has, at any offset, the rest of its lines', () => {
    const property = fc.property(fc.array(fc.stringMatching(/^[ab]{0,4}$/)), fc.nat(40), (lines, offset) => {
      const whole = lines.map((line) => `${line}\n`).join('');
      expect(pageOfLines(lines, offset, 7)).toEqual({ text: whole.slice(offset), size: whole.length, version: 7 });
    });
    fc.assert(property, { seed: 1 });
  });

  test.each(LONG_TEXTS)('of %s is read whole, in pages that fit a payload', async (_, text) => {
    const lines = ['1', JSON.stringify(text), '2'];
    const read = await readLines(async (offset) => {
      const page = pageOfLines(lines, offset, 1);
      expect(page.text.isWellFormed()).toBe(true);
      expect(encodedBytes(page)).toBeLessThan(MAX_PAGE_BYTES);
      return page;
    });
    expect(read.lines.map((line, index) => line === lines[index])).toEqual([true, true, true]);
  });

  test('is read as it first stood if it grows meanwhile', async () => {
    const { lines } = await readChanging([LONG], [LONG, 'more'], 1);
    expect(lines.map(({ length }) => length)).toEqual([LONG.length]);
  });

  test('is read again if it is rewritten meanwhile', async () => {
    const { lines, version } = await readChanging([LONG], ['summary', LONG], 2);
    expect([version, ...lines.map(({ length }) => length)]).toEqual([2, 'summary'.length, LONG.length]);
  });
});
