import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { textsIn } from '../../dist/client/recorded-texts';
import { digestOf, fromOutline, toOutline } from '../../dist/protocol/internal/outline';
import { pack } from '../../dist/protocol/pages';

async function outlineOf(lines, recorded) {
  const texts = await textsIn(recorded);
  const outline = toOutline(lines, texts.map(digestOf));
  expect(fromOutline(outline, texts)).toEqual(lines);
  return outline;
}

test('an outline refers to the strings that were recorded, keeps the others, and gives the lines back', async () => {
  const unit = fc.constantFrom('"', '\\', '\t', '\n', '1', '$&', '😀', '\ud800');
  const text = fc.string({ unit, minLength: 64, maxLength: 80 });
  await fc.assert(
    fc.asyncProperty(text, text, async (recorded, other) => {
      const outline = await outlineOf([JSON.stringify([other, recorded])], [{ recorded }]);
      expect(outline).toEqual([`[${JSON.stringify(other)},"\t0\t"]`]);
    }),
    { seed: 1 },
  );
});

test('texts that differ in one character, or in their order, have different digests', () => {
  const texts = Array.from({ length: 200_000 }, (_, index) => String(index).padStart(64, '0'));
  expect(new Set(texts.map(digestOf)).size).toBe(texts.length);
});

test.each([
  ['this release', (upload) => ({ version: 1, state: { uploads: [{ key: 'k', ...upload }] } })],
  ['0.1.0', (upload) => ({ uploads: [['k', upload]] })],
])('an upload that %s handed over halfway is joined', async (_, stateWith) => {
  const content = 'x'.repeat(1_000_000);
  const [{ text, size }, buffered, last] = pack(content, 'k').pages;
  const state = `${JSON.stringify(stateWith({ text, size }))}\n`;
  const recorded = [
    { handover: { state: { carrierId: 'c' }, signals: [{ name: 'page', payload: buffered }] } },
    last,
    last,
    { text: state, size: state.length, version: 0 },
  ];
  expect(await outlineOf([JSON.stringify(content)], recorded)).toEqual(['"\t0\t"']);
});

test.each([
  ['an upload', 'paged-value/1', 0],
  ['the messages in a carried state', 'smallest-carried-state/3', 1],
])('%s in a history that 0.1.0 wrote can be referred to', async (_, name, firstLine) => {
  const file = readFileSync(join(__dirname, '../histories/0.1.0', `${name}.json.gz`));
  const recorded = JSON.parse(gunzipSync(file).toString())
    .events.map((event) => {
      return (
        event.workflowExecutionSignaledEventAttributes?.input ?? event.activityTaskCompletedEventAttributes?.result
      );
    })
    .flatMap((encoded) => encoded?.payloads ?? [])
    .map(({ data }) => JSON.parse(Buffer.from(data ?? '', 'base64').toString() || 'null'));
  const pages = recorded.filter((value) => value?.size);
  const ofFirstValue = pages.filter(({ key }) => key === pages[0].key).map(({ text }) => text);
  const lines = ofFirstValue.join('').split('\n').slice(firstLine);
  expect((await outlineOf(lines, recorded)).join('').length).toBeLessThan(lines.join('').length / 20);
});
