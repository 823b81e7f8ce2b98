// The Message Batches API. Each of an agent's requests is a batch of one, and the workflow does the waiting.
import type { BetaMessageBatchResult, Batches } from '@anthropic-ai/sdk/resources/beta/messages/batches';
import type { BetaMessage, BetaMessageStreamParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { BatchCheck, BatchProgress } from '../../protocol/internal/activities';
import { withHeartbeats } from '../runtime/heartbeat';
import { describeError } from '../runtime/retry';
import type { WorkerState } from '../runtime/worker-state';
import { inputFromValue } from './call-input';
import { chooseClient } from './choose-client';
import { withoutKeys, type ClaudeClient } from './client';
import { usageOf } from './usage';

const CALL_OPTIONS = { maxRetries: 0, timeout: 60_000 };

export const NO_BATCHES = 'the Anthropic client has no beta.messages.batches, which batch needs.';

export function hasBatches(client: ClaudeClient): boolean {
  return typeof batchesOf(client)?.create === 'function';
}

export function batchesOf(client: ClaudeClient): Batches {
  return (client.beta.messages as { batches?: Batches }).batches as Batches;
}

/** It takes no signal. If a stop cut it short, we would not learn the id of the batch that must be cancelled. */
export async function createBatch(
  client: ClaudeClient,
  { betas, ...params }: BetaMessageStreamParams,
): Promise<string> {
  const requests = [{ custom_id: 'step', params: params as never }];
  return (await batchesOf(client).create({ requests, betas }, CALL_OPTIONS)).id;
}

export async function readBatch(
  client: ClaudeClient,
  id: string,
  signal: AbortSignal,
): Promise<BetaMessageBatchResult> {
  for await (const { result } of await batchesOf(client).results(id, {}, { ...CALL_OPTIONS, signal }))
    return result.type === 'succeeded' ? { ...result, message: asChecked(result.message) } : result;
  throw new Error(`The batch ${id} has no result.`);
}

/** The SDK has already parsed each call's input, so a number in it may have been rounded. */
export function asChecked(message: BetaMessage): BetaMessage {
  const content = message.content.map((block) =>
    block.type === 'tool_use' ? { ...block, input: inputFromValue(block.input) } : block,
  );
  return { ...message, content, usage: { ...message.usage, service_tier: 'batch' } };
}

/** An errored result, with the fields that the SDK gives an error inside a stream. */
export function errorOf({ error: body }: Extract<BetaMessageBatchResult, { type: 'errored' }>): object {
  const { type, message, details } = body.error as { type: string; message: string; details?: { error_code?: string } };
  return { type, apiMessage: message, details, errorCode: details?.error_code, requestID: body.request_id };
}

/** It returns its failures, since the workflow will ask again in any case. */
export function checkBatch(worker: WorkerState, request: BatchCheck): Promise<BatchProgress> {
  return withHeartbeats(worker, async ({ signal }): Promise<BatchProgress> => {
    const chosen = await chooseClient(worker, request, signal);
    if (chosen.type !== 'chosen') return { error: chosen.type === 'blocked' ? chosen.reason : chosen.problem.message };
    const { client } = chosen;
    const options = { ...CALL_OPTIONS, signal };
    try {
      let batch = await batchesOf(client).retrieve(request.id, {}, options);
      if (request.cancel && batch.processing_status === 'in_progress')
        batch = await batchesOf(client).cancel(request.id, {}, options);
      if (batch.processing_status !== 'ended') return {};
      if (batch.request_counts.succeeded === 0) return { ended: 'unbilled' };
      const result = request.cancel && (await readBatch(client, request.id, signal));
      return { ended: 'billed', usage: result?.type === 'succeeded' ? usageOf(result.message) : undefined };
    } catch (error) {
      signal.throwIfAborted();
      if ((error as { status?: number }).status === 404) return { ended: 'billed' };
      return { error: withoutKeys(describeError(error), client) };
    }
  });
}
