import { randomUUID } from 'node:crypto';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { AgentError } from '../protocol/agent-error';
import { checkMessage, checkMessageId } from '../protocol/input-checks';
import type { AgentInput } from '../protocol/internal/input';
import type { Claim, Signals } from '../protocol/internal/signals';
import { MAX_HISTORY_BYTES } from '../protocol/limits';
import type { Content } from '../protocol/messages';
import { pack } from '../protocol/pages';
import { AGENT_WORKFLOW } from '../protocol/public';
import { isOpen, memoOf, type ConversationWorkflow } from './conversation-workflow';
import { prepareStart } from './starting';
import type { Deadline } from './waiting';

/** How to start the conversation, if it does not exist yet. */
export interface StartRequest {
  input: AgentInput;
  taskQueue: string;
}

export function claimOf(startRequest: StartRequest | undefined): Claim | undefined {
  return startRequest && { agent: startRequest.input.agent, context: startRequest.input.context };
}

/**
 * Stays below Temporal's limit on the signals in one run. A run can reach it while no worker is up to roll the run
 * over.
 */
const MAX_HISTORY_EVENTS = 9000;

export async function sendMessage(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  startRequest: StartRequest | undefined,
  { message, messageId, steer }: { message: Content; messageId: string; steer?: boolean },
): Promise<void> {
  const problem = checkMessageId(messageId) ?? checkMessage(message);
  if (problem) throw new AgentError(problem);
  const { parcel, pages } = pack(message, randomUUID());
  const send: Signals['send'] = {
    messageId,
    steer,
    claim: claimOf(startRequest),
    ...('value' in parcel ? { message } : { parcel }),
  };

  const existing = startRequest ? await workflow.find(deadline) : await workflow.describe(deadline);
  if (existing && (!isOpen(existing) || memoOf(existing)?.closing)) throw workflow.closed();
  if (
    existing &&
    ((existing.historySize ?? 0) + (pages[0]?.bytes ?? 0) > MAX_HISTORY_BYTES ||
      existing.historyLength > MAX_HISTORY_EVENTS)
  ) {
    throw new AgentError({
      code: 'queue_full',
      message: 'The conversation has too much waiting to be read. Send the message later.',
    });
  }

  const start =
    startRequest && (!existing || memoOf(existing)?.opening)
      ? prepareStart(startRequest.input, workflow.id, startRequest.taskQueue)
      : undefined;
  const [first, ...rest] = [
    ...[...(start?.pages ?? []), ...pages].map((page) => ({ name: 'page', payload: page }) as const),
    { name: 'send', payload: send } as const,
  ];
  if (start) {
    const options = { ...start.options, signal: first.name, signalArgs: [first.payload] };
    await workflow
      .call(deadline, () => workflow.client.workflow.signalWithStart(AGENT_WORKFLOW, options))
      .catch((error: unknown) => {
        throw error instanceof WorkflowExecutionAlreadyStartedError ? workflow.closed() : error;
      });
  }
  for (const { name, payload } of start ? rest : [first, ...rest]) await workflow.signal(deadline, name, payload);
}
