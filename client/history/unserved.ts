// An open conversation is read from a worker, which alone has its running turn. If none answers, the store has the rest.
import type { Head } from '../../protocol/archive/head';
import { isUnattended, memoOf, type ConversationWorkflow, type Description } from '../conversation-workflow';
import { Deadline } from '../waiting';
import { shelfInStore } from './store-access';

/** How long a worker has to answer, if the store lacks nothing or no worker seems to run, and otherwise. */
const SHORT_PATIENCE_MS = 1000;
const LONG_PATIENCE_MS = 10_000;

export async function askWorkerOrStore<Answer>(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  description: Description,
  ask: (deadline: Deadline) => Promise<Answer>,
): Promise<{ answer: Answer } | { head: Head }> {
  const { store, status } = memoOf(description) ?? {};
  if (store === undefined || !workflow.store || (await workflow.finalHead(deadline, description)))
    return { answer: await ask(deadline) };
  const isAtRest = status === 'idle' && !description.raw.pendingWorkflowTask;
  const most = isAtRest || isUnattended(description) ? SHORT_PATIENCE_MS : LONG_PATIENCE_MS;
  const timeout = Math.min(most, deadline.timeoutMs / 2);
  const patience = new Deadline('a worker', { signal: deadline.signal, timeout });
  try {
    return { answer: await ask(patience) };
  } catch (error) {
    if (!patience.hasExpired) throw error;
  } finally {
    patience.end();
  }
  const shelf = shelfInStore(workflow, deadline, store);
  // It has no head until its first turn has ended.
  const head = (await shelf.readHead()) ?? (isAtRest ? await shelf.explainMissing(shelf.keys.head) : undefined);
  return head ? { head } : { answer: await ask(deadline) };
}
