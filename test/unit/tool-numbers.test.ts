import { toResult } from '../../dist/activities/tools/tool-result';

const resultOf = (value, maxChars = 1000) => toResult(value, maxChars);

test('a BigInt in a result reaches Claude with its exact digits', () => {
  expect(resultOf({ id: 1180591620717411303n, rows: [[-7n]] })).toEqual({
    type: 'result',
    content: '{"id":"1180591620717411303","rows":[["-7"]]}',
  });
  expect(resultOf(2n ** 70n).content).toBe('"1180591620717411303424"');
});

test('a BigInt keeps its digits when the program has given BigInt a toJSON that rounds', () => {
  Object.defineProperty(BigInt.prototype, 'toJSON', { configurable: true, value: () => 0 });
  try {
    expect(resultOf([1180591620717411303n]).content).toBe('["1180591620717411303"]');
  } finally {
    delete (BigInt.prototype as any).toJSON;
  }
});

test('a number past 2^53 arrives with a warning that names it, even if the result is cut', () => {
  const value = JSON.parse('{"order":{"id":1180591620717411303},"refs":[-9007199254740993]}');
  const [json, warning] = (resultOf(value).content as string).split('\n\n');
  expect(json).toBe(JSON.stringify(value));
  expect(warning).toMatch(/may have been rounded.*1180591620717411300, -9007199254740992/);
  expect(resultOf(value, 40).content).toMatch(/Truncated.*may have been rounded/s);
});

test('safe integers, fractions, numbers with an exponent and digits in text get no warning', () => {
  const value = [Number.MAX_SAFE_INTEGER, 0.1, 6.02e23, '1180591620717411303'];
  expect(resultOf(value).content).toBe(JSON.stringify(value));
});
