// A channel's entries, a store's objects and a heartbeat's details go through the user's converter and codecs.
// SDK 1.28 has no public function that applies both, and the serialization context is experimental.
// Delete this file once the SDK can encode a value for use outside Temporal.
import type { LoadedDataConverter, Payload, SerializationContext } from '@temporalio/common';
import { JSONToPayload, payloadToJSON, type JSONPayload } from '@temporalio/common/proto-utils';

export async function encodeEntry(
  converter: LoadedDataConverter,
  value: unknown,
  context: SerializationContext,
): Promise<string> {
  return JSON.stringify(payloadToJSON(await encodeValue(converter, value, context)));
}

export async function encodeValue(
  { payloadConverter, payloadCodecs }: LoadedDataConverter,
  value: unknown,
  context: SerializationContext,
): Promise<Payload> {
  let payloads = [payloadConverter.toPayload(value, context)];
  for (const codec of payloadCodecs) payloads = await codec.encode(payloads, context);
  return payloads[0] as Payload;
}

export function decodeEntry<T>(
  converter: LoadedDataConverter,
  entry: string,
  context: SerializationContext,
): Promise<T> {
  return decodeValue(converter, JSONToPayload(JSON.parse(entry) as JSONPayload), context);
}

export async function decodeValue<T>(
  converter: LoadedDataConverter,
  payload: Payload,
  context: SerializationContext,
): Promise<T> {
  const [decoded] = await decodePayloads(converter, [payload], context);
  return converter.payloadConverter.fromPayload<T>(decoded as Payload, context);
}

export async function decodePayloads(
  { payloadCodecs }: LoadedDataConverter,
  payloads: Payload[],
  context: SerializationContext,
): Promise<Payload[]> {
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads, context);
  return payloads;
}
