// One conversation's objects in a store.
import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import type { SerializationContext } from '@temporalio/common';
import type { Head } from '../protocol/archive/head';
import { decodeValue, encodeValue } from '../protocol/sdk/entry-codec';
import type { BoundStore } from './bound-store';
import { keysOf, ownersOf, STORE_ID_KEY, type Keys } from './keys';
import { fromObject, objectNamed, parseObject, toObject } from './object-format';
import { listUnderOwner } from './owners';
import { sha256, storeFailure, type Shelf } from './shelf';

export class StoreShelf implements Shelf {
  readonly keys: Keys;

  constructor(
    private readonly store: BoundStore,
    private readonly client: Client,
    private readonly conversationId: string,
    /** The id of the store that the conversation is known to be in. */
    private readonly storeId?: string,
  ) {
    this.keys = keysOf(client.options.namespace, sha256(conversationId));
  }

  describe(name: string): string {
    return objectNamed(this.keys.parts + name);
  }

  async readPage(name: string): Promise<string> {
    const key = this.keys.parts + name;
    const object = await this.store.get(key);
    return object ? this.decode(key, object.bytes) : this.explainMissing(key);
  }

  async writePage(name: string, text: string): Promise<void> {
    await this.store.put(this.keys.parts + name, await this.encode(text));
  }

  async readHead(): Promise<Head | undefined> {
    const { head: key } = this.keys;
    const object = await this.store.get(key);
    if (!object) return undefined;
    const head = parseObject(await this.decode(key, object.bytes));
    if (head?.conversationId === this.conversationId) return head as unknown as Head;
    throw storeFailure(`${objectNamed(key)} is damaged: it is not this conversation's head.`);
  }

  /**
   * Gives `false` if another writer came between. `make` runs after the old head's version is read, so an attempt that
   * stalls can never put an older head over a newer one.
   */
  async replaceHead(make: () => Promise<Head>): Promise<boolean> {
    const ifVersion = (await this.store.get(this.keys.head))?.version ?? null;
    return this.store.put(this.keys.head, await this.encode(JSON.stringify(await make())), { ifVersion });
  }

  /** Lets the deletion of a sub-agent's caller find it, even once Temporal has forgotten both. */
  async listUnderParent(parentId: string): Promise<void> {
    const { subAgents } = keysOf(this.client.options.namespace, sha256(parentId));
    await this.store.put(subAgents + sha256(this.conversationId), toObject({}));
  }

  listUnderOwner(owner: string, startedAt: Date): Promise<void> {
    return listUnderOwner(this.store, this.client.options.namespace, {
      conversationId: this.conversationId,
      owner,
      startedAt,
    });
  }

  /** Gives the store an id, unless it has one. */
  async openStore(): Promise<string> {
    const known = await this.readStoreId();
    if (known !== undefined) return known;
    await this.store.put(STORE_ID_KEY, Buffer.from(`${randomUUID()}\n`), { ifVersion: null });
    const made = await this.readStoreId();
    if (made === undefined) throw storeFailure(`${objectNamed(STORE_ID_KEY)} is missing, just after it was written.`);
    return made;
  }

  async checkStore(): Promise<void> {
    const found = await this.readStoreId();
    if (found === this.storeId || this.storeId === undefined) return;
    const has = found === undefined ? 'is missing' : `says ${JSON.stringify(found.slice(0, 64))}`;
    throw storeFailure(
      `This is not the conversation's store: its object "${STORE_ID_KEY}" ${has}, and should say "${this.storeId}".`,
    );
  }

  async explainMissing(key: string): Promise<never> {
    await this.checkStore();
    throw storeFailure(`${objectNamed(key)} is missing.`);
  }

  /** What a crash leaves is still guarded by the head, and is still in its owner's list. */
  async erase({ prefix, head, subAgents, listedAs }: Keys = this.keys): Promise<void> {
    const { namespace } = this.client.options;
    const keys = await this.store.list(prefix);
    const namesUnder = (start: string): string[] =>
      keys.flatMap((key) => (key.startsWith(start) ? key.slice(start.length) : []));
    for (const idHash of namesUnder(subAgents))
      if (/^[0-9a-f]{64}$/.test(idHash)) await this.erase(keysOf(namespace, idHash));
    await this.store.delete(keys.filter((key) => key !== head && !key.startsWith(listedAs)));
    await this.store.delete([head]);
    for (const start of [ownersOf(namespace), listedAs])
      await this.store.delete(namesUnder(listedAs).map((name) => start + name));
  }

  private async readStoreId(): Promise<string | undefined> {
    const object = await this.store.get(STORE_ID_KEY);
    return object && new TextDecoder().decode(object.bytes).trim();
  }

  private get context(): SerializationContext {
    return { type: 'workflow', namespace: this.client.options.namespace, workflowId: this.conversationId };
  }

  private async encode(text: string): Promise<Uint8Array> {
    return toObject(await encodeValue(this.client.options.loadedDataConverter, text, this.context));
  }

  private async decode(key: string, bytes: Uint8Array): Promise<string> {
    const payload = fromObject(bytes, key);
    try {
      return await decodeValue<string>(this.client.options.loadedDataConverter, payload, this.context);
    } catch (cause) {
      throw storeFailure(`${objectNamed(key)} cannot be decoded. It needs the workers' codec and key.`, cause);
    }
  }
}
