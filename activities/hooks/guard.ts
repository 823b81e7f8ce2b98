// Runs a hook whose answer the turn needs. Whatever goes wrong, what it guards does not happen.
import { setTimeout as sleep } from 'node:timers/promises';
import { Context, log } from '@temporalio/activity';
import { isDecline } from '../../agent/decline';
import { PlainError } from '../../agent/disclosure';
import type { Agent } from '../../agent/types';
import type { Blocked, Failed } from '../../protocol/internal/activities';
import type { Definition } from '../../protocol/internal/definition';
import { failed } from '../../protocol/results';
import { backoffMs, describeError, retryAfter } from '../runtime/retry';
import type { WorkerState } from '../runtime/worker-state';
import { conversationId } from '../runtime/workflow-access';
import { runUserCode } from '../tools/user-code';
import { parseContext, UPGRADE_CONTEXT } from './context';

/** These are made inside one attempt, since another attempt of the activity would buy the reply again. */
const TRIES = 3;
const FIRST_RETRY_MS = 200;
const SLOWEST_HANDOVER_MS = 5000;

export async function runGuard<T>(
  { agent, context, signal }: { agent: Agent; context: unknown; signal: AbortSignal },
  name: 'onMessage' | 'onReply',
  hook: (common: { context: unknown; conversationId: string }) => Promise<T>,
): Promise<{ type: 'passed'; value: T } | Failed> {
  const parsed = await parseContext(agent, context);
  if ('error' in parsed) return contextMisfit(parsed.error);
  const common = { context: parsed.value, conversationId: conversationId() };
  for (let tries = 1; tries <= TRIES; tries++) {
    if (tries > 1) await sleep(backoffMs(tries - 1, FIRST_RETRY_MS), undefined, { signal });
    try {
      return { type: 'passed', value: await inTime(name, () => hook(common), agent.hookTimeoutMs, signal) };
    } catch (error) {
      signal.throwIfAborted();
      if (isDecline(error)) return declined(error);
      log.warn(`${name} failed`, { tries, error });
    }
  }
  // The error may quote the text that it was checking, so it stays out of the history.
  return failed('hook_failed', `${name} threw or timed out ${TRIES} times. The worker's log has the errors.`);
}

export function contextMisfit(reason: string): Failed {
  return failed('invalid_context', `${reason}. ${UPGRADE_CONTEXT}`);
}

export function declined(error: unknown): Failed {
  return failed('declined', describeError(error));
}

export async function inTime<T>(name: string, work: () => T | Promise<T>, ms: number, signal: AbortSignal): Promise<T> {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(new PlainError(`It timed out after ${ms} ms (hookTimeout).`)), ms);
  try {
    return await runUserCode(name, work, AbortSignal.any([signal, timeout.signal]));
  } finally {
    clearTimeout(timer);
  }
}

/** During a deploy, another worker may have what this one lacks. It throws, and so passes the work on, for `graceMs`. */
export function leaveToAnotherWorker(worker: WorkerState, reason: string, graceMs: number): void {
  const { scheduledTimestampMs, attempt } = Context.current().info;
  if (Date.now() - scheduledTimestampMs >= graceMs) return;
  throw retryAfter(worker, 'Missing', reason, backoffMs(attempt, 500, SLOWEST_HANDOVER_MS));
}

export function waitForWorker(worker: WorkerState, reason: string, { limits }: Definition): Blocked {
  leaveToAnotherWorker(worker, reason, limits.missingToolGraceMs);
  return { type: 'blocked', reason, limitMs: limits.blockedForMs };
}

export function lacks(agent: string, what: string): string {
  return `This worker has no agent "${agent}" with ${what}. If you removed it, upgrade the conversation.`;
}
