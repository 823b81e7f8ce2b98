import { CancellationScope, getExternalWorkflowHandle, uuid4, type ExternalWorkflowHandle } from '@temporalio/workflow';
import { pack, type Page, type Parcel } from '../../protocol/pages';

type Recipient = Pick<ExternalWorkflowHandle, 'signal'>;

/** Sends a signal that only matters while the recipient is running. A failure to send it is ignored. */
export async function signalIfOpen(workflowId: string, signal: string, ...payload: unknown[]): Promise<void> {
  const recipient = getExternalWorkflowHandle(workflowId);
  await CancellationScope.nonCancellable(() => recipient.signal(signal, ...payload)).catch(() => undefined);
}

/** Signals a large value to another conversation in pages, and returns the parcel that refers to them. */
export async function signalPages<T>(recipient: Recipient, value: T): Promise<Parcel<T>> {
  const { parcel, pages } = pack(value, uuid4());
  await sendPages(recipient, pages);
  return parcel;
}

/** One at a time, because a workflow task's commands must fit one gRPC message. */
export async function sendPages(recipient: Recipient, pages: Page[]): Promise<void> {
  for (const page of pages) await recipient.signal('page', page);
}
