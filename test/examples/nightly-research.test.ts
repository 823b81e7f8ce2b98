import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { reply } from 'durable-claude/testing';
import { runExample } from '../fixtures/host/support';
import { afterTest, eventually, stage } from '../support';

test('the schedule runs an agent for each topic, and publishes typed briefings beside the failures', async () => {
  const briefing = { headline: 'A release', findings: [{ claim: 'It is out.', source: 'https://example.com/news' }] };
  const { claude, client } = await stage({
    script: [
      JSON.stringify({ ...briefing, findings: [{ claim: 'It is out.', source: 'hearsay' }] }),
      JSON.stringify(briefing),
      reply.text('No.', { stopReason: 'refusal' }),
    ],
  });
  const cwd = await mkdtemp(join(tmpdir(), 'nightly-research-'));
  afterTest(() => rm(cwd, { recursive: true }));
  const example = runExample('nightly-research', claude, { cwd });

  const schedule = client.schedule.getHandle('nightly-research');
  const described = await Promise.race([example, eventually(() => schedule.describe().catch(() => undefined), 80_000)]);
  afterTest(() => schedule.delete());
  expect(described.info.nextActionTimes[0].toISOString()).toContain('T03:00:00');

  await schedule.trigger();
  const { action } = await eventually(async () => (await schedule.describe()).info.recentActions[0]);
  const file = await client.workflow.getHandle(action.workflow.workflowId).result();

  expect(JSON.parse(await readFile(join(cwd, file), 'utf8'))).toEqual({
    briefings: [{ topic: 'PostgreSQL', ...briefing }],
    failures: [{ topic: 'Node.js', reason: 'refusal' }],
  });
  expect(claude.rejections).toEqual([]);
  expect(claude.requests.map(({ batched }) => batched)).toEqual([true, true, true]);

  example.child.kill('SIGTERM');
  await example;
});
