// What a client checks about an owner. It reads the memo, so it needs no worker.
import { AgentError } from '../protocol/agent-error';
import { OWNER_NOT_REGISTERED } from '../protocol/owner-attribute';
import { SEARCH_ATTRIBUTES } from '../protocol/public';
import { memoOf, type ConversationWorkflow, type Description } from './conversation-workflow';
import { grpcErrorIn, toAgentError } from './errors';
import type { Deadline } from './waiting';

/** `owner: user?.id` must not come to mean everyone's conversations when there is no user. */
export function refuseUndefinedOwner(options: { owner?: string } | undefined): void {
  const given = { ...options };
  if (!('owner' in given) || given.owner !== undefined) return;
  const message = 'The owner is undefined. Give an owner, or leave the option out.';
  throw new AgentError({ code: 'invalid_input', message });
}

/** `list({ ownerId })` must not list everyone's either. Other unknown options are ignored, as they were in 0.1.0. */
export function refuseMisspeltOwner(options: object): void {
  const name = Object.keys(options).find((each) => each !== 'owner' && /owner/i.test(each));
  if (name !== undefined)
    throw new AgentError({
      code: 'invalid_input',
      message: `There is no option ${JSON.stringify(name)}. Use "owner".`,
    });
}

/** A handle with no owner reaches any conversation, and a conversation with no owner accepts any handle. */
export async function refuseOtherOwner(
  workflow: ConversationWorkflow,
  deadline: Deadline,
  owner: string | undefined,
  known?: Description,
): Promise<void> {
  if (owner === undefined) return;
  const description = known ?? (await workflow.find(deadline));
  const actual = description && (await ownerOf(workflow, deadline, description));
  if (actual === undefined || actual === owner) return;
  throw new AgentError({ code: 'context_mismatch', message: 'This conversation has another owner.' });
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
