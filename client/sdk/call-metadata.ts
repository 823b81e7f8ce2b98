// Temporal SDK 1.28 keeps what `withMetadata` and `withApiKey` were given in a field that `ConnectionLike` leaves out.
// Delete this file once the SDK has a way to ask for it.
import type { Client, Connection, Metadata } from '@temporalio/client';

/** What a request that was made here would carry, besides the connection's own metadata. */
export function metadataInScope({ connection }: Client): Metadata | undefined {
  return (connection as Partial<Connection>).callContextStorage?.getStore()?.metadata;
}
