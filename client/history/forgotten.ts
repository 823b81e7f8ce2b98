// What the store knows of an owner's conversations that Temporal does not.
import type { Client } from '@temporalio/client';
import { idOf, listedUnder } from '../../archive/owners';
import { sha256 } from '../../archive/shelf';
import { AgentError } from '../../protocol/agent-error';
import type { Store } from '../../protocol/store';
import { ConversationWorkflow, type Description } from '../conversation-workflow';
import type { Deadline } from '../waiting';
import { patientStore, shelfInStore } from './store-access';

export interface Stored {
  client: Client;
  store: Store;
}

/**
 * Newest first. It reads nothing of those that are `known`, or that `isWanted` turns down by their time. One whose head
 * cannot be read has no description, but must still be found, to be erased.
 */
export async function* forgottenOf(
  { client, store }: Stored,
  deadline: Deadline,
  owner: string,
  known: string[],
  isWanted: (startedAt: Date) => boolean,
): AsyncGenerator<{ id: string; startedAt: Date; description?: Description }> {
  const patient = patientStore(store, deadline);
  const seen = new Set(known.map(sha256));
  for (const listed of await listedUnder(patient, client.options.namespace, owner)) {
    if (seen.has(listed.idHash)) continue;
    seen.add(listed.idHash);
    const id = isWanted(listed.startedAt) ? await idOf(patient, listed) : undefined;
    if (id === undefined) continue;
    const description = await new ConversationWorkflow(client, id, store).find(deadline).catch(asUnreadable);
    if (description === null || description?.head)
      yield { id, startedAt: listed.startedAt, description: description ?? undefined };
  }
}

/** A workflow that starts under a stored id is refused, but Temporal lists it. Erasing that id would erase the other. */
export async function isAnothers(source: Stored, deadline: Deadline, id: string, owner: string): Promise<boolean> {
  const head = await shelfInStore({ ...source, id }, deadline).readHead();
  return head !== undefined && head.memo.owner !== owner;
}

function asUnreadable(error: unknown): null {
  if (error instanceof AgentError && error.code === 'store_failed') return null;
  throw error;
}
