// A client's way into the store. It waits out an outage as it does one of Temporal.
import type { Client } from '@temporalio/client';
import { bindStore, withinPatience, type BoundStore } from '../../archive/bound-store';
import { StoreShelf } from '../../archive/in-store';
import { storeFailure } from '../../archive/shelf';
import type { Store } from '../../protocol/store';
import { reasonOf } from '../errors';
import { TryAgain, type Deadline } from '../waiting';

const REFUSING_CODES = new Set<unknown>(['EACCES', 'EPERM', 'ENOTDIR', 'EROFS']);
const REFUSING_STATUSES = new Set<unknown>([301, 400, 401, 403, 404]);

/** `storeId` is that of the store which the conversation is known to be in. */
export function shelfInStore(
  { client, id, store }: { client: Client; id: string; store?: Store },
  deadline: Deadline,
  storeId?: string,
): StoreShelf {
  if (store) return new StoreShelf(patientStore(store, deadline), client, id, storeId);
  throw storeFailure("The conversation's history is in a store, and this client has none. Give it the workers' store.");
}

export function patientStore(store: Store, deadline: Deadline): BoundStore {
  return bindStore(store, async (what, call) => {
    const { hint } = deadline;
    let attempt = 0;
    const answer = await deadline.retry((signal) => {
      deadline.hint = attempt === 0 ? `The store has yet to ${what}.` : deadline.hint;
      return withinPatience(++attempt, signal, call).catch((cause: unknown) => {
        const message = `The store failed to ${what}: ${reasonOf(cause)}`;
        if (isRefusal(cause)) throw storeFailure(message, cause);
        deadline.hint = message;
        throw new TryAgain();
      });
    });
    deadline.hint = hint;
    return answer;
  });
}

/** A wrong path, bucket or key does not mend itself. */
function isRefusal(error: unknown): boolean {
  const { code, $metadata, cause } = Object(error) as {
    code?: unknown;
    $metadata?: { httpStatusCode?: number };
    cause?: unknown;
  };
  return REFUSING_CODES.has(code) || REFUSING_STATUSES.has($metadata?.httpStatusCode) || (!!cause && isRefusal(cause));
}
