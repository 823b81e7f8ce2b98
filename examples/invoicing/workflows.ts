// A workflow that the company had before it had an agent.
import { sleep } from '@temporalio/workflow';

export async function closeMonth(tenant: string, month: string): Promise<string> {
  // Late bookings get a moment to arrive.
  await sleep('1 second');
  return `The books of ${tenant} are closed for ${month}.`;
}
