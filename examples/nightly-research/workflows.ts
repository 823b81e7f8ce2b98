import { proxyActivities } from '@temporalio/workflow';
import type * as activities from './activities';
// #region workflow
import { AgentError, runAgent } from 'durable-claude/workflow';
import type { researcher } from './agent';

export * from 'durable-claude/workflow';

export async function nightlyResearch(topics: string[]): Promise<string> {
  const day = new Date().toISOString().slice(0, 10);
  const report: activities.Report = { briefings: [], failures: [] };
  for (const topic of topics) {
    try {
      const message = `Today is ${day}. What is new since yesterday in: ${topic}`;
      const { output } = await runAgent<typeof researcher>('researcher', { message });
      report.briefings.push({ topic, ...output });
    } catch (error) {
      // Anything else, such as a cancellation, ends the whole job.
      if (!(error instanceof AgentError)) throw error;
      report.failures.push({ topic, reason: error.code });
    }
  }
  return publish(day, report);
}
// #endregion

const { publish } = proxyActivities<typeof activities>({ startToCloseTimeout: '1 minute' });
