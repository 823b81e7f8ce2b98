/**
 * Keeps bytes under keys. A key is names joined by `/`, and a name has only lower-case letters, digits, `_`, `-` and `.`,
 * with no `.` at either end. No key continues another. Every method throws if the store cannot do it, and is then tried again.
 */
export interface Store {
  /** Gives nothing only if no object has that key. It sees every write that has resolved. */
  get(key: string, options?: StoreOptions): Promise<StoredObject | undefined>;
  /**
   * Writes the whole object or none of it, and resolves once that would survive a crash. It gives `false`, and writes
   * nothing, if `ifVersion` does not hold. Of writers that race with one `ifVersion`, at most one gets `true`.
   */
  put(
    key: string,
    bytes: Uint8Array,
    options?: StoreOptions & {
      /** The version that the object must have, or `null` if there must be none. Default: it is written regardless. */
      ifVersion?: string | null;
    },
  ): Promise<boolean>;
  /** Every key that begins with `prefix`, which ends in `/`, in any order. */
  list(prefix: string, options?: StoreOptions): AsyncIterable<string>;
  /** Removes those of these objects that exist. */
  delete(keys: string[], options?: StoreOptions): Promise<void>;
}

export interface StoreOptions {
  /** The caller has stopped waiting. */
  signal?: AbortSignal;
}

export interface StoredObject {
  bytes: Uint8Array;
  /** Any text that changes whenever the bytes do. */
  version: string;
}
