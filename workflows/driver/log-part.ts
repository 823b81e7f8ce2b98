import { defineQuery, setHandler } from '@temporalio/workflow';
import type { Origin } from '../../protocol/internal/activities';
import { INTERNAL_QUERIES } from '../../protocol/internal/reads';
import { runActivity } from './activities';

/**
 * Holds a page of the log of a conversation that has no store. Retention erases only closed workflows, so it stays open
 * for as long as the conversation exists. It is no child, since a child's input is in its parent's history too.
 */
export function claudeAgentLogPart(conversation: Origin, text: string): Promise<void> {
  setHandler(defineQuery(INTERNAL_QUERIES.read), () => text);
  return runActivity({
    name: 'claudeAgent.outlive',
    input: conversation,
    summary: 'Wait until the conversation is gone',
  });
}
