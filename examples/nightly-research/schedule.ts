import { ScheduleAlreadyRunning, type Client } from '@temporalio/client';
import type { nightlyResearch } from './workflows';

/** Creates the schedule, unless an earlier start has. */
export async function scheduleResearch(client: Client, taskQueue: string, topics: string[]): Promise<void> {
  try {
    // #region schedule
    await client.schedule.create<typeof nightlyResearch>({
      scheduleId: 'nightly-research',
      spec: { calendars: [{ hour: 3 }], timezone: 'UTC' },
      action: { type: 'startWorkflow', workflowType: 'nightlyResearch', args: [topics], taskQueue },
      policies: { overlap: 'SKIP' },
    });
    // #endregion
  } catch (error) {
    if (!(error instanceof ScheduleAlreadyRunning)) throw error;
  }
}
