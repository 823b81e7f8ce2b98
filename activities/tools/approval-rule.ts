import { log } from '@temporalio/activity';
import type { Tool } from '../../agent/types';
import type { ToolOutcome } from '../../protocol/internal/activities';
import type { PinnedTool } from '../../protocol/internal/definition';
import { isPlainJson } from '../runtime/strict-json';

/** Asked right where the tool would run. This worker's rule and the pinned one both hold, as either may be the newer. */
export async function approvalNeeded(
  { name, policy }: Tool,
  { gated, approvalTimeoutMs }: PinnedTool,
  input: unknown,
  context: unknown,
): Promise<ToolOutcome | undefined> {
  const approval = policy.approval ?? (gated && { timeoutMs: approvalTimeoutMs });
  if (!approval) return undefined;
  try {
    // Only a plain `false` waives approval: a rule that forgot to return must not pay out.
    if (!gated && (await policy.approval?.when?.(input, { context })) === false) return undefined;
  } catch (error) {
    log.warn('An approval rule threw, so the call needs approval', { tool: name, error });
  }
  // With its defaults and transforms applied, the input that a person sees is the one that runs.
  return { type: 'needs_approval', timeoutMs: approval.timeoutMs, ...(isPlainJson(input) && { validated: input }) };
}
