// During a deploy, another worker may have an agent, a hook or a schema that this one lacks. A tool's call reports
// `missing` to the workflow instead, because there each attempt counts as one that may have had an effect.
import { Context } from '@temporalio/activity';
import type { Blocked } from '../../protocol/internal/activities';
import type { Definition } from '../../protocol/internal/definition';
import { backoffMs, retryAfter } from './retry';
import type { WorkerState } from './worker-state';

const SLOWEST_HANDOVER_MS = 5000;

interface Lack {
  agent: string;
  lacks: string;
}

/** For `graceMs` it throws, so that Temporal offers the activity again. After that it returns the reason to give up. */
export function leaveToAnotherWorker(worker: WorkerState, { agent, lacks }: Lack, graceMs: number): string {
  const reason = `This worker has no agent "${agent}" with ${lacks}. If you removed it, upgrade the conversation.`;
  const { scheduledTimestampMs, attempt } = Context.current().info;
  if (Date.now() - scheduledTimestampMs >= graceMs) return reason;
  throw retryAfter(worker, 'Missing', reason, backoffMs(attempt, 500, SLOWEST_HANDOVER_MS));
}

/** For a request to Claude, whose turn is blocked if no worker takes it. */
export function leaveOrBlock(worker: WorkerState, lack: Lack, { limits }: Definition): Blocked {
  const reason = leaveToAnotherWorker(worker, lack, limits.missingToolGraceMs);
  return { type: 'blocked', reason, limitMs: limits.blockedForMs };
}
