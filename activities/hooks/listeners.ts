// The hooks that are only told of something. Each runs as an activity, which is retried until the hook returns.
import { Context, log } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { Agent } from '../../agent/types';
import type { Activities } from '../../protocol/internal/activities';
import type { Hook } from '../../protocol/internal/definition';
import type { Approval } from '../../protocol/public';
import { withHeartbeats } from '../runtime/heartbeat';
import { backoffMs, describeWithCauses, retryAfter } from '../runtime/retry';
import type { WorkerState } from '../runtime/worker-state';
import { conversationId, readMessages, readValue } from '../runtime/workflow-access';
import { runUserCode } from '../tools/user-code';
import { parseContext } from './context';
import { lacks, leaveToAnotherWorker } from './guard';

const HOOK_TIMEOUT_MS = 5 * 60_000;
const MIN_ATTEMPTS = 3;

type Request<Name extends keyof Activities> = Parameters<Activities[Name]>[0];

/** A sub-agent's request goes to the nearest agent, from itself upward, that has the hook. */
export async function notify(
  worker: WorkerState,
  { key, agents, context, hookOwner }: Request<'claudeAgent.notify'>,
): Promise<void> {
  requireHook(worker, hookOwner, 'onApprovalRequest');
  const agent = agents.map((name) => worker.agents.get(name)).find((each) => each?.onApprovalRequest);
  if (!agent) return;
  await runHook(worker, 'onApprovalRequest', async () => {
    const approval = await readValue<Approval>({ name: 'held', key });
    await agent.onApprovalRequest?.({ ...approval, ...(await commonArguments(agent, context)) });
  });
}

export async function archive(
  worker: WorkerState,
  { agent: name, context, key, hookOwner, from = 0, ...range }: Request<'claudeAgent.archive'>,
): Promise<void> {
  requireHook(worker, hookOwner, 'onCompact');
  const agent = worker.agents.get(name);
  if (!agent?.onCompact) return;
  await runHook(worker, 'onCompact', async () => {
    const messages = await readMessages(from, range);
    const summary = await readValue<string>({ name: 'held', key });
    await agent.onCompact?.({ messages, summary, ...(await commonArguments(agent, context)) });
  });
}

export async function turnEnded(
  worker: WorkerState,
  { agent: name, context, conversationId, turn, retryForMs }: Request<'claudeAgent.turnEnded'>,
): Promise<void> {
  const { attempt, scheduledTimestampMs } = Context.current().info;
  // The attempts count too, because the time may have passed while no worker ran.
  if (attempt > MIN_ATTEMPTS && Date.now() - scheduledTimestampMs > retryForMs)
    throw ApplicationFailure.nonRetryable('onTurnEnd kept failing for longer than limits.blockedFor.');
  requireHook(worker, name, 'onTurnEnd');
  const agent = worker.agents.get(name) as Agent;
  await runHook(worker, 'onTurnEnd', async () => {
    await agent.onTurnEnd?.({ turn, ...(await commonArguments(agent, context)), conversationId });
  });
}

/** During a deploy, some workers may lack the agent or its hook. Temporal then offers the activity to another. */
function requireHook(worker: WorkerState, owner: string | undefined, hook: Hook): void {
  if (owner === undefined || worker.agents.get(owner)?.[hook]) return;
  leaveToAnotherWorker(worker, lacks(owner, hook), Infinity);
}

async function commonArguments(agent: Agent, context: unknown): Promise<{ conversationId: string; context: unknown }> {
  const parsed = await parseContext(agent, context);
  // A context that no longer fits is passed as it is, so that the news is not lost.
  return { conversationId: conversationId(), context: 'value' in parsed ? parsed.value : context };
}

function runHook(worker: WorkerState, name: string, hook: () => Promise<void>): Promise<void> {
  return withHeartbeats(worker, async ({ signal }) => {
    const timeout = AbortSignal.timeout(HOOK_TIMEOUT_MS);
    try {
      await runUserCode(name, hook, AbortSignal.any([signal, timeout]));
    } catch (error) {
      signal.throwIfAborted();
      log.warn(`${name} failed, and will be retried`, { error });
      throw retryAfter(worker, 'HookFailed', describeWithCauses(error), backoffMs(Context.current().info.attempt, 500));
    }
  });
}
