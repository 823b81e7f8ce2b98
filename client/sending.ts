import { randomUUID } from 'node:crypto';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common/time';
import { AgentError } from '../protocol/agent-error';
import { checkMessage, checkMessageId } from '../protocol/input-checks';
import type { TurnLine } from '../protocol/internal/reads';
import type { Signals } from '../protocol/internal/signals';
import { MAX_HISTORY_BYTES, MAX_QUEUED_BYTES } from '../protocol/limits';
import type { Content } from '../protocol/messages';
import { pack } from '../protocol/pages';
import { AGENT_WORKFLOW } from '../protocol/public';
import { admit, claimOf } from './access';
import { isOpen, memoOf, type ConversationWorkflow, type Description } from './conversation-workflow';
import { readingInput } from './errors';
import { explainUnregisteredOwner } from './ownership';
import { prepareStart, type StartRequest } from './starting';
import { within, type Deadline } from './waiting';

/**
 * Stays below Temporal's limit on the signals in one run. A run can reach it while no worker is up to roll the run
 * over.
 */
const MAX_HISTORY_EVENTS = 9000;
/** How long `send` waits for a worker to say whether a message found room. */
const QUEUE_CHECK_MS = 2000;

export async function sendMessage(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  startRequest: StartRequest | undefined,
  { message, messageId, steer }: { message: Content; messageId: string; steer?: boolean },
): Promise<void> {
  const problem = checkMessageId(messageId) ?? readingInput('The message', () => checkMessage(message));
  if (problem) throw new AgentError(problem);
  const { parcel, pages } = pack(message, randomUUID());
  const pagedBytes = pages[0]?.bytes ?? 0;
  const send: Signals['send'] = {
    messageId,
    steer,
    claim: claimOf(startRequest?.input),
    ...('value' in parcel ? { message } : { parcel }),
  };

  const existing = startRequest ? await workflow.find(deadline) : await workflow.describe(deadline);
  if (existing) await admit(workflow, deadline, startRequest?.input, { isCheckedAgain: true, known: existing });
  if (existing && (!isOpen(existing) || memoOf(existing)?.closing)) throw workflow.closed();
  if (
    existing &&
    ((existing.historySize ?? 0) + pagedBytes > MAX_HISTORY_BYTES || existing.historyLength > MAX_HISTORY_EVENTS)
  ) {
    throw new AgentError({
      code: 'queue_full',
      message: 'The conversation has too much waiting to be read. Send the message later.',
    });
  }

  const start =
    startRequest && (!existing || memoOf(existing)?.opening)
      ? prepareStart(startRequest, workflow.id, { exists: existing !== undefined })
      : undefined;
  const [first, ...rest] = [
    ...[...(start?.pages ?? []), ...pages].map((page) => ({ name: 'page', payload: page }) as const),
    { name: 'send', payload: send } as const,
  ];
  if (start) {
    const options = { ...start.options, signal: first.name, signalArgs: [first.payload] };
    await workflow
      .call(deadline, () => workflow.client.workflow.signalWithStart(AGENT_WORKFLOW, options))
      .catch(explainUnregisteredOwner)
      .catch((error: unknown) => {
        throw error instanceof WorkflowExecutionAlreadyStartedError ? workflow.closed(error) : error;
      });
  }
  for (const { name, payload } of start ? rest : [first, ...rest]) await workflow.signal(deadline, name, payload);

  // A queue that is not crowded is less than half full, so only a message of more than half the limit can overflow it.
  const mayOverflow = existing && (memoOf(existing)?.crowded || pagedBytes > MAX_QUEUED_BYTES / 2);
  if (mayOverflow && !isUnattended(existing)) await throwIfQueueWasFull(workflow, deadline, send);
}

/** No worker has taken the workflow's task for as long as we would wait, so asking would only delay the sender. */
function isUnattended({ raw: { pendingWorkflowTask: task } }: Description): boolean {
  const scheduledAt = task?.startedTime ? undefined : optionalTsToMs(task?.scheduledTime);
  return scheduledAt !== undefined && Date.now() - scheduledAt > QUEUE_CHECK_MS;
}

async function throwIfQueueWasFull(
  workflow: ConversationWorkflow,
  { signal }: Deadline,
  { messageId = '', claim }: Signals['send'],
): Promise<void> {
  // The message is stored, so a check that fails or runs out of time must not fail the send.
  const lines = await within('a worker', { signal, timeout: QUEUE_CHECK_MS }, (deadline) =>
    workflow.read<TurnLine>(deadline, { name: 'turn', id: messageId, claim }),
  ).catch(() => undefined);
  const outcome = lines?.at(-1);
  if (outcome?.type === 'failure' && outcome.failure.code === 'queue_full') throw new AgentError(outcome.failure);
}
