// A channel's entries go through the user's converter and codecs, as Temporal's payloads do. In SDK 1.28 the functions
// that apply both are internal, and the serialization context is experimental.
// Delete this file once the SDK can encode a value for use outside Temporal.
import type { LoadedDataConverter, SerializationContext } from '@temporalio/common';
import { decodeFromPayloadsAtIndex, encodeToPayload } from '@temporalio/common/internal/internal-non-workflow';
import { JSONToPayload, payloadToJSON, type JSONPayload } from '@temporalio/common/proto-utils';

export async function encodeEntry(
  converter: LoadedDataConverter,
  value: unknown,
  context: SerializationContext,
): Promise<string> {
  return JSON.stringify(payloadToJSON(await encodeToPayload(converter, value, context)));
}

export function decodeEntry<T>(
  converter: LoadedDataConverter,
  entry: string,
  context: SerializationContext,
): Promise<T> {
  return decodeFromPayloadsAtIndex(converter, 0, [JSONToPayload(JSON.parse(entry) as JSONPayload)], context);
}
