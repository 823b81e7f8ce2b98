// What a client checks about an owner. It reads the memo, so it needs no worker.
import { AgentError } from '../protocol/agent-error';
import { OWNER_NOT_REGISTERED } from '../protocol/owner-attribute';
import { SEARCH_ATTRIBUTES } from '../protocol/public';
import { memoOf, type ConversationWorkflow, type Description } from './conversation-workflow';
import { grpcErrorIn, toAgentError } from './errors';
import type { Deadline } from './waiting';

/** A handle that names an owner reaches only that owner's conversations. */
export async function refuseOtherOwner(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  owner: string | undefined,
  known?: Description,
): Promise<void> {
  if (owner === undefined) return;
  const description = known ?? (await workflow.find(deadline));
  const actual = description ? await ownerOf(workflow, deadline, description) : owner;
  if (actual === owner) return;
  const message = `This conversation has ${actual === undefined ? 'no' : 'another'} owner.`;
  throw new AgentError({ code: 'context_mismatch', message });
}

/** A sub-agent has no owner of its own, which keeps it out of the owner's list. It belongs to its caller's owner. */
async function ownerOf(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  description: Description,
): Promise<string | undefined> {
  const owner = memoOf(description)?.owner;
  if (owner !== undefined) return owner;
  const parent = await workflow.parentAgent(deadline, description);
  return parent && ownerOf(parent.workflow, deadline, parent.description);
}

/** Rethrows the error of a start or a list. If the server does not know the owner's attribute, it names the fix. */
export function explainUnregisteredOwner(cause: unknown): never {
  const isUnregistered =
    grpcErrorIn(cause)?.details.includes(SEARCH_ATTRIBUTES.owner) && toAgentError(cause).code === 'invalid_input';
  throw isUnregistered ? new AgentError({ code: 'invalid_input', message: OWNER_NOT_REGISTERED }, { cause }) : cause;
}
