// The store's index of each owner's conversations. Without it, nothing would find those that Temporal has forgotten.
import type { BoundStore } from './bound-store';
import { keysOf, ownersOf } from './keys';
import { fromObject, toObject } from './object-format';
import { sha256 } from './shelf';

export interface Listed {
  key: string;
  idHash: string;
  startedAt: Date;
}

/** The conversation gets a note of the entry first, by which a deletion finds it. Ids are not secret in Temporal either. */
export async function listUnderOwner(
  store: BoundStore,
  namespace: string,
  { conversationId, owner, startedAt }: { conversationId: string; owner: string; startedAt: Date },
): Promise<void> {
  const idHash = sha256(conversationId);
  const name = `${sha256(owner)}/${startedAt.getTime()}-${idHash}`;
  await store.put(keysOf(namespace, idHash).listedAs + name, toObject({}));
  await store.put(ownersOf(namespace) + name, toObject({ data: Buffer.from(conversationId) }));
}

/** Newest first. */
export async function listedUnder(store: BoundStore, namespace: string, owner: string): Promise<Listed[]> {
  const keys = await store.list(`${ownersOf(namespace)}${sha256(owner)}/`);
  return keys
    .flatMap((key) => {
      const [, time, idHash] = /\/(\d+)-([0-9a-f]{64})$/.exec(key) ?? [];
      return idHash ? { key, idHash, startedAt: new Date(Number(time)) } : [];
    })
    .sort((one, other) => other.startedAt.getTime() - one.startedAt.getTime());
}

/** Gives nothing if it has just been deleted. */
export async function idOf(store: BoundStore, { key }: Listed): Promise<string | undefined> {
  const object = await store.get(key);
  return (
    object && new TextDecoder('utf-8', { ignoreBOM: true }).decode(fromObject(object.bytes, key).data ?? undefined)
  );
}
