// What a client checks about an owner. It reads the memo, so it needs no worker.
import { AgentError } from '../protocol/agent-error';
import { OWNER_NOT_REGISTERED } from '../protocol/owner-attribute';
import { SEARCH_ATTRIBUTES } from '../protocol/public';
import { memoOf, type Description } from './conversation-workflow';
import { grpcErrorIn, toAgentError } from './errors';

/** A handle with no owner reaches any conversation, and a conversation with no owner accepts any handle. */
export function refuseOtherOwner(description: Description | undefined, owner: string | undefined): void {
  const actual = description && memoOf(description)?.owner;
  if (owner === undefined || actual === undefined || actual === owner) return;
  throw new AgentError({ code: 'context_mismatch', message: 'This conversation has another owner.' });
}

/** Rethrows the error of a start or a list. If the server does not know the owner's attribute, it names the fix. */
export function explainUnregisteredOwner(cause: unknown): never {
  const isUnregistered =
    grpcErrorIn(cause)?.details.includes(SEARCH_ATTRIBUTES.owner) && toAgentError(cause).code === 'invalid_input';
  throw isUnregistered ? new AgentError({ code: 'invalid_input', message: OWNER_NOT_REGISTERED }, { cause }) : cause;
}
