import { filterOf, fingerprintOf, hasFingerprint, passesFilter } from '../../dist/protocol/archive/ids';

const idsOf = (name) => Array.from({ length: 4000 }, (_, index) => `${name}-${index}`);

test('a list of parts passes every id that it has, and few others', () => {
  const [own, others] = [idsOf('own'), idsOf('other')];
  const fingerprints = own.map(fingerprintOf).join('');
  const filter = filterOf(fingerprints);
  expect(own.filter((id) => !passesFilter(filter, id))).toEqual([]);
  expect(others.filter((id) => passesFilter(filter, id)).length).toBeLessThan(300);
  expect([hasFingerprint(fingerprints, own[17]), hasFingerprint(fingerprints, others[17])]).toEqual([true, false]);
});

test('stored fingerprints and filters keep their meaning', () => {
  const fingerprints = ['one', 'two', 'é 😀'].map(fingerprintOf).join('');
  expect([fingerprints, filterOf(fingerprints)]).toEqual(['lusnvkaht4y4', 'W/S']);
});
