import { callsThenDone, historyBytes, setUp, tool } from '../support';

test.each([
  { steps: 100, resultBytes: 20_000, limit: 2_600_000 },
  { steps: 200, resultBytes: 2000, limit: 1_400_000 },
])(
  '$steps steps with results of $resultBytes bytes record at most $limit',
  async ({ steps, resultBytes, limit }) => {
    const { run, client, id, claude } = await setUp({
      tools: [tool('read', ({ step }) => `${step} `.padEnd(resultBytes, 'x'))],
      limits: { maxSteps: steps + 1 },
      script: callsThenDone('read', steps),
    });
    expect(await run()).toMatchObject({ text: 'Done', steps: steps + 1 });
    expect(claude.requests.at(-1).body.messages).toHaveLength(2 * steps + 1);
    const total = (await historyBytes(client, id)).reduce((sum, bytes) => sum + bytes);
    expect(total).toBeGreaterThan(steps * resultBytes);
    expect(total).toBeLessThanOrEqual(limit);
  },
  240_000,
);
