import { fault, reply } from 'durable-claude/testing';
import { z } from 'zod';
import { eventually, historiesOf, setUp, tool } from '../support';

async function activitiesOf(client, id) {
  const [{ events }] = await historiesOf(client, id);
  return events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name.split('.')[1] ?? []);
}

const prices = { 'claude-sonnet-5-6': { input: 3, output: 15 } };

describe('a short run', () => {
  test('loads its definition with its first request, even on a worker that caches nothing', async () => {
    const script = [fault.status(529), reply.call('look', {}), 'Done'];
    const options = { system: 'Be brief.', tools: [tool('look', () => 'seen')], prices, worker: { cacheBytes: 1 } };
    const { run, client, id, claude } = await setUp({ ...options, script });
    expect(await run()).toMatchObject({ text: 'Done', steps: 2, cost: expect.any(Number) });
    expect(await activitiesOf(client, id)).toEqual(['ask', 'tool', 'ask']);
    expect(claude.requests.map(({ body }) => body.system[0].text)).toEqual(Array(3).fill('Be brief.'));
  });

  test('records the definition first if the request needs another heartbeat timeout', async () => {
    const { run, client, id, claude } = await setUp({ heartbeatTimeout: '30s', script: ['Done'] });
    expect(await run()).toMatchObject({ text: 'Done', steps: 1 });
    const [{ events }] = await historiesOf(client, id);
    const scheduled = events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
    expect(Number(scheduled.at(-1).heartbeatTimeout.seconds)).toBe(30);
    expect(claude.requests).toHaveLength(1);
  });

  test('asks nothing of Claude with a wrong context', async () => {
    const { run, claude } = await setUp({ context: z.object({ user: z.string() }), script: ['Done'] });
    await expect(run('Go', { context: {} })).rejects.toMatchObject({ code: 'invalid_context' });
    expect(claude.requests).toHaveLength(0);
  });

  test('prices a first request that is stopped', async () => {
    const { run, agents, id, claude } = await setUp({ prices, script: [fault.silence('Half')] });
    const failure = run().catch((error) => error);
    await eventually(() => claude.requests.length > 0);
    await agents.get(id).stop();
    expect(await failure).toMatchObject({ code: 'stopped' });
    expect((await failure).cost).toBeGreaterThan(0);
  });
});
