// A call of a `workflowTool`.
import { executeChild, isCancellation, CancellationScope, TemporalFailure } from '@temporalio/workflow';
import type { Finished, WaitOutcome } from '../../protocol/internal/activities';
import { jsonBytes, MAX_WAIT_BYTES, tooLarge } from '../../protocol/limits';
import { cutText } from '../../protocol/pages';
import { cutResultText, errorResult } from '../../protocol/results';
import { childId } from '../runtime/child-id';
import type { Job } from './tool-activity';

const MAX_REASON_CHARS = 2000;

export async function runChildWorkflow({ tool, key }: Job, outcome: WaitOutcome): Promise<Finished> {
  const { type, taskQueue, args } = outcome.workflow as NonNullable<WaitOutcome['workflow']>;
  let value: unknown;
  try {
    value = await executeChild(type, {
      workflowId: childId(tool.name, key),
      taskQueue,
      args,
      staticSummary: tool.name,
      cancellationType: 'TRY_CANCEL',
      parentClosePolicy: 'REQUEST_CANCEL',
    });
  } catch (error) {
    if (CancellationScope.current().consideredCancelled && isCancellation(error)) throw error;
    if (!(error instanceof TemporalFailure)) throw error;
    const reason = cutText(reasonsOf(error.cause ?? error).join(': '), MAX_REASON_CHARS);
    return { result: errorResult(`The workflow did not finish, and may have done part of its work: ${reason}`) };
  }
  return toFinished(value, outcome);
}

function toFinished(value: unknown, { maxChars, wrapped }: WaitOutcome): Finished {
  // A host's own converter can decode a BigInt.
  const json = JSON.stringify(value, (_, item: unknown) => (typeof item === 'bigint' ? String(item) : item)) ?? '""';
  const plain: unknown = JSON.parse(json);
  const bytes = jsonBytes(plain);
  if (bytes > MAX_WAIT_BYTES)
    return { result: errorResult(`The workflow finished. ${tooLarge('Its result', bytes, MAX_WAIT_BYTES)}`) };
  const text = (typeof plain === 'string' ? plain : json).toWellFormed();
  const content = text.trim() ? cutResultText(text, maxChars) : '(no output)';
  return { result: { type: 'result', content }, value: wrapped && plain };
}

function reasonsOf({ message, cause }: Error): string[] {
  return [message, ...(cause instanceof Error ? reasonsOf(cause) : [])];
}
