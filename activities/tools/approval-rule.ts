import { log } from '@temporalio/activity';
import type { Tool } from '../../agent/types';
import type { ToolOutcome } from '../../protocol/internal/activities';
import type { PinnedTool } from '../../protocol/internal/definition';
import { isPlainJson } from '../runtime/strict-json';
import { runUserCode } from './user-code';

/**
 * Decides whether a call needs approval, in the activity that would run the tool. Both this worker's rule and the
 * pinned rule apply, because either may be the newer one.
 */
export async function approvalNeeded(
  { name, policy }: Tool,
  { gated, approvalTimeoutMs }: PinnedTool,
  input: unknown,
  context: unknown,
): Promise<ToolOutcome | undefined> {
  const approval = policy.approval ?? (gated && { timeoutMs: approvalTimeoutMs });
  if (!approval) return undefined;
  const when = gated ? undefined : policy.approval?.when;
  try {
    // Only `false` skips approval. A rule that forgot to return a value must not let the call run.
    if (when && (await runUserCode(`The approval rule of ${name}`, () => when(input, { context }))) === false)
      return undefined;
  } catch (error) {
    log.warn('An approval rule threw, so the call needs approval', { tool: name, error });
  }
  // Show the input with its defaults and transforms applied, so that the person approves exactly what will run.
  return { type: 'needs_approval', timeoutMs: approval.timeoutMs, ...(isPlainJson(input) && { validated: input }) };
}
