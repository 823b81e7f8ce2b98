// An owner's conversations that only the store still has.
import type { Client } from '@temporalio/client';
import { idOf, listedUnder } from '../../archive/owners';
import { sha256 } from '../../archive/shelf';
import type { Store } from '../../protocol/store';
import { ConversationWorkflow, type Description } from '../conversation-workflow';
import type { Deadline } from '../waiting';
import { patientStore } from './store-access';

/** Newest first. It reads nothing of those that are `known`, or that `isWanted` turns down by their time. */
export async function* forgottenOf(
  { client, store }: { client: Client; store: Store },
  deadline: Deadline,
  owner: string,
  known: string[],
  isWanted: (startedAt: Date) => boolean,
): AsyncGenerator<Description> {
  const patient = patientStore(store, deadline);
  const seen = new Set(known.map(sha256));
  for (const listed of await listedUnder(patient, client.options.namespace, owner)) {
    if (seen.has(listed.idHash)) continue;
    seen.add(listed.idHash);
    const id = isWanted(listed.startedAt) ? await idOf(patient, listed) : undefined;
    const found = id === undefined ? undefined : await new ConversationWorkflow(client, id, store).find(deadline);
    if (found?.head) yield { ...found, startTime: listed.startedAt };
  }
}
