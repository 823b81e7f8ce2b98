import { proxyActivities } from '@temporalio/workflow';
import { plainLoop, type Effects } from './plain-loop';
import { RETRY, type WorkflowInput } from './settings';

const OPTIONS = { startToCloseTimeout: '10m', retry: RETRY } as const;

/** As many activities as the loop has: two a step, and one for the last reply. */
export async function floor({ steps }: WorkflowInput): Promise<string> {
  const activities = proxyActivities<{ nothing(): Promise<void>; answer(): Promise<string> }>(OPTIONS);
  for (let count = 0; count < 2 * steps; count++) await activities.nothing();
  return activities.answer();
}

export function textbook({ prompt, timeoutMs = 10_000 }: WorkflowInput): Promise<string> {
  return plainLoop(prompt, proxyActivities<Effects>({ ...OPTIONS, heartbeatTimeout: timeoutMs }));
}
