import { CancellationScope, getExternalWorkflowHandle, uuid4, type ExternalWorkflowHandle } from '@temporalio/workflow';
import { pack, type Page, type Parcel } from '../../protocol/pages';

type Recipient = Pick<ExternalWorkflowHandle, 'signal'>;

/** For news that a workflow which has already ended does not need. */
export async function tell(workflowId: string, signal: string, ...payload: unknown[]): Promise<void> {
  const recipient = getExternalWorkflowHandle(workflowId);
  await CancellationScope.nonCancellable(() => recipient.signal(signal, ...payload)).catch(() => undefined);
}

/** Sends a large value ahead to another conversation, and returns what stands for it. */
export async function signalPages<T>(recipient: Recipient, value: T): Promise<Parcel<T>> {
  const { parcel, pages } = pack(value, uuid4());
  await sendPages(recipient, pages);
  return parcel;
}

/** One at a time, because a workflow task's commands must fit one gRPC message. */
export async function sendPages(recipient: Recipient, pages: Page[]): Promise<void> {
  for (const page of pages) await recipient.signal('page', page);
}
