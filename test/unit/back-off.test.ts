import { asyncLocalStorage } from '@temporalio/activity';
import { noopMetricMeter } from '@temporalio/common';
import { withClaude } from '../../dist/activities/claude/request';
import { Deadline } from '../../dist/client/waiting';
import { Feed } from '../../dist/client/watching/feed';

afterEach(() => jest.restoreAllMocks());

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

test('while a request writes nothing, a reader asks ever more seldom, with jitter', async () => {
  let now = 0;
  jest.spyOn(performance, 'now').mockImplementation(() => now);
  const sleep = jest.spyOn(Deadline.prototype, 'sleep').mockImplementation(async (ms) => void (now += Math.ceil(ms)));
  const request = { activityId: '1', activityType: { name: 'claudeAgent.ask' } };
  const describe = () => ({ raw: { pendingActivities: now < 60_000 ? [request] : [] } });
  const owner = { mayPoll: async () => {}, changed() {} };
  new Feed({ describe }, owner).follow(describe());
  await new Promise((resolve) => setImmediate(resolve));

  const pauses = sleep.mock.calls.map(([ms]) => ms);
  expect(pauses[0]).toBeLessThan(100);
  const latest = pauses.slice(-10);
  expect(latest.filter((ms) => !(ms >= 2250 && ms <= 3750))).toEqual([]);
  expect(new Set(latest).size).toBe(10);
});

test('a request that is held back again and again waits ever longer', async () => {
  const worker = { claude: () => ({}), limiter: { run: async () => ({ waitMs: 1 }) } };
  const expected = [500, 1000, 2000, 4000, 8000, 15_000, 15_000];
  const shares = [];
  let heartbeatDetails;
  for (const [index, ms] of expected.entries()) {
    const context: any = {
      info: { attempt: index + 1, heartbeatDetails },
      cancellationSignal: new AbortController().signal,
      heartbeat: (details) => (heartbeatDetails = details),
      client: { withAbortSignal: (_, work) => work() },
      metricMeter: noopMetricMeter,
    };
    const error = await asyncLocalStorage
      .run(context, () => withClaude(worker, { agent: 'test' }, jest.fn()))
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ type: 'Throttled' });
    shares.push(error.nextRetryDelay / ms);
  }
  expect(shares.filter((share) => !(share >= 1 && share <= 1.251))).toEqual([]);
});
