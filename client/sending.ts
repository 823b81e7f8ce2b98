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
import { isOpen, memoOf, type Link } from './link';
import { prepareStart } from './starting';
import type { Deadline } from './waiting';

/** How to start the conversation, if it does not exist yet. */
export interface Origin {
  input: AgentInput;
  taskQueue: string;
}

export function claimOf(origin: Origin | undefined): Claim | undefined {
  return origin && { agent: origin.input.agent, context: origin.input.context };
}

/** Temporal takes no more signals than this in one run, and a run only rolls over while a worker is up. */
const MAX_HISTORY_EVENTS = 9000;

export async function sendMessage(
  link: Link,
  deadline: Deadline,
  origin: Origin | undefined,
  { message, messageId, steer }: { message: Content; messageId: string; steer?: boolean },
): Promise<void> {
  const problem = checkMessageId(messageId) ?? checkMessage(message);
  if (problem) throw new AgentError(problem);
  const { parcel, pages } = pack(message, randomUUID());
  const send: Signals['send'] = {
    messageId,
    steer,
    claim: claimOf(origin),
    ...('value' in parcel ? { message } : { parcel }),
  };

  const existing = origin ? await link.find(deadline) : await link.describe(deadline);
  if (existing && (!isOpen(existing) || memoOf(existing)?.closing)) throw link.closed();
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
    origin && (!existing || memoOf(existing)?.opening)
      ? prepareStart(origin.input, link.id, origin.taskQueue)
      : undefined;
  const [first, ...rest] = [
    ...[...(start?.pages ?? []), ...pages].map((page) => ({ name: 'page', payload: page }) as const),
    { name: 'send', payload: send } as const,
  ];
  if (start) {
    const options = { ...start.options, signal: first.name, signalArgs: [first.payload] };
    await link
      .call(deadline, () => link.client.workflow.signalWithStart(AGENT_WORKFLOW, options))
      .catch((error: unknown) => {
        throw error instanceof WorkflowExecutionAlreadyStartedError ? link.closed() : error;
      });
  }
  for (const { name, payload } of start ? rest : [first, ...rest]) await link.signal(deadline, name, payload);
}
