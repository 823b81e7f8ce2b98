import type { View } from '../../protocol/internal/reads';
import { readLines, type Lines } from '../../protocol/pages';
import { runActivity } from './activities';

/** Copies another workflow's view into this one, with one activity for each page, so that each byte is recorded once. */
export function copyView(
  { taskQueue, ...source }: { workflowId: string; runId?: string; taskQueue?: string },
  view: View,
): Promise<Lines> {
  return readLines((offset) =>
    runActivity({ name: 'claudeAgent.copy', input: { ...source, view, offset }, summary: 'Copy a page', taskQueue }),
  );
}
