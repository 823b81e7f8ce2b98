// The workflow quotes every message in the failure of a `workflowTool`, such as that of a database in one of its
// activities. So the result comes back through an activity, before Claude or a reader gets it.
import { log } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { disclose } from '../../agent/disclosure';
import type { Finished, ToolRequest } from '../../protocol/internal/activities';
import { errorResult } from '../../protocol/results';
import { describeError } from '../runtime/retry';
import { conversationId, failureOf } from '../runtime/workflow-access';

/** As `workflows/calls/child-workflow.ts` writes it. */
const FAILED = 'The workflow did not finish, and may have done part of its work';

export async function withoutErrorText({ tool, key }: ToolRequest, finished: Finished): Promise<Finished> {
  const { isError, content } = finished.result;
  if (!isError || typeof content !== 'string' || !content.startsWith(FAILED)) return finished;
  log.warn('Tool failed', { tool: tool.name, error: content });
  const failure = await failureOf(`${conversationId()}/${tool.name}-${key}`);
  return { result: errorResult(failure ? `${FAILED}: ${writtenReason(failure) ?? disclose(failure)}` : `${FAILED}.`) };
}

/** A workflow fails on purpose with an `ApplicationFailure`. An activity's error becomes one too, whatever it was. */
function writtenReason(failure: unknown, isOutermost = true): string | undefined {
  if (failure instanceof ApplicationFailure && (isOutermost || failure.type === 'ToolError'))
    return describeError(failure);
  const { cause } = Object(failure) as { cause?: unknown };
  return cause === undefined ? undefined : writtenReason(cause, false);
}
