import { CancellationScope, getExternalWorkflowHandle } from '@temporalio/workflow';

/** Sends a signal that only matters while the recipient is running. A failure to send it is ignored. */
export async function signalIfOpen(workflowId: string, signal: string): Promise<void> {
  const recipient = getExternalWorkflowHandle(workflowId);
  await CancellationScope.nonCancellable(() => recipient.signal(signal)).catch(() => undefined);
}
