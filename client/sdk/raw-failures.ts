// In Temporal SDK 1.28, `describe` and the history give failures only as raw protobuf, and no public function decodes
// one with a client's codecs and failure converter.
// Delete this file once the SDK decodes them.
import type { Client } from '@temporalio/client';
import type { LoadedDataConverter, Payload, ProtoFailure, SerializationContext } from '@temporalio/common';
import { decodePayloads } from '../../protocol/sdk/entry-codec';
import { contextOf, type PendingActivity } from './raw-heartbeat-details';

export async function decodeLastFailure(
  client: Client,
  workflowId: string,
  activity: PendingActivity,
): Promise<Error | undefined> {
  const { lastFailure } = activity;
  return lastFailure ? toError(client, lastFailure, contextOf(client, workflowId, activity)) : undefined;
}

export function decodeTaskFailure(client: Client, workflowId: string, failure: ProtoFailure): Promise<Error> {
  return toError(client, failure, { type: 'workflow', namespace: client.workflow.options.namespace, workflowId });
}

async function toError(client: Client, failure: ProtoFailure, context: SerializationContext): Promise<Error> {
  const converter = client.workflow.options.loadedDataConverter;
  const decoded = await withoutCodecs(converter, failure, context);
  return converter.failureConverter.failureToError(decoded, converter.payloadConverter, context);
}

/** Keeps what says why: the messages of the failure and its causes, and an application failure's details. */
async function withoutCodecs(
  converter: LoadedDataConverter,
  failure: ProtoFailure,
  context: SerializationContext,
): Promise<ProtoFailure> {
  const { message, source, encodedAttributes, cause, applicationFailureInfo: info } = failure;
  const decode = async (payloads: Payload[]): Promise<Payload[]> =>
    payloads.length > 0 ? decodePayloads(converter, payloads, context) : [];
  return {
    message,
    source,
    encodedAttributes: (await decode(encodedAttributes ? [encodedAttributes] : []))[0],
    cause: cause && (await withoutCodecs(converter, cause, context)),
    applicationFailureInfo: info && { ...info, details: { payloads: await decode(info.details?.payloads ?? []) } },
  };
}
