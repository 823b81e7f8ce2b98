import { Deadline } from '../../dist/client/waiting';

/** The pauses of a call that fails eight times with this gRPC code. */
async function pausesAfter(code) {
  const deadline = new Deadline('a test');
  const sleep = jest.spyOn(deadline, 'sleep').mockResolvedValue();
  const error = Object.assign(new Error('No'), { code, details: 'No', metadata: { get: () => [] } });
  await deadline.retry(() => (sleep.mock.calls.length < 8 ? Promise.reject(error) : Promise.resolve()));
  return sleep.mock.calls.map(([ms]) => ms);
}

test.each([
  ['UNAVAILABLE', 14, [100, 200, 400, 800, 1600, 3000, 3000, 3000]],
  ['RESOURCE_EXHAUSTED', 8, [800, 1600, 3000, 3000, 3000, 3000, 3000, 3000]],
])('after %s, a client waits ever longer, with jitter', async (_, code, expected) => {
  const shares = (await pausesAfter(code)).map((ms, index) => ms / expected[index]);
  expect(shares.filter((share) => !(share >= 0.75 && share <= 1.25))).toEqual([]);
  expect(new Set(shares).size).toBe(8);
});
