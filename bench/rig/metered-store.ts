import type { Store } from 'durable-claude/stores';

export interface MeteredStore {
  store: Store;
  bytesRead(): number;
}

/** A folder store that counts the objects and the listed keys that it gives. */
export async function meteredStore(folder: string): Promise<MeteredStore> {
  // Loaded only here, so that the memory of a worker with no store does not include it.
  const { folderStore } = await import('durable-claude/stores');
  const inner: Store = folderStore(folder);
  let bytes = 0;
  const store: Store = {
    async get(...args) {
      const object = await inner.get(...args);
      bytes += object?.bytes.length ?? 0;
      return object;
    },
    async *list(...args) {
      for await (const key of inner.list(...args)) {
        bytes += key.length;
        yield key;
      }
    },
    put: (...args) => inner.put(...args),
    delete: (...args) => inner.delete(...args),
  };
  return { store, bytesRead: () => bytes };
}
