import { isCancellation } from '@temporalio/workflow';
import type { Failed } from '../../protocol/internal/activities';
import { failed } from '../../protocol/results';
import { runActivity } from '../runtime/activities';
import type { Step } from './step';

const HOOK_ATTEMPTS = 10;
const SUMMARY_KEY = 'summary';

/** Gives `onCompact` the messages that are about to be dropped. If this returns a failure, they must stay. */
export async function archive(
  { conversation, definition }: Step,
  range: { from?: number; to: number },
  summary: string,
): Promise<Failed | undefined> {
  const { agent, context } = conversation.state.start;
  const hookOwner = definition.hooks?.includes('onCompact') ? agent : undefined;
  try {
    const archived = runActivity(
      'claudeAgent.archive',
      { agent, context, revision: conversation.transcript.revision, ...range, key: SUMMARY_KEY, hookOwner },
      {
        summary: 'onCompact',
        heartbeatTimeout: definition.heartbeatTimeoutMs,
        retry: { maximumAttempts: HOOK_ATTEMPTS },
      },
    );
    await conversation.held.until(archived, SUMMARY_KEY, summary);
    return undefined;
  } catch (error) {
    if (isCancellation(error)) throw error;
    const cause = (error as Error).cause?.toString();
    return failed('hook_failed', `onCompact failed ${HOOK_ATTEMPTS} times, so nothing was dropped: ${cause}`);
  }
}
