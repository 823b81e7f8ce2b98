// The hooks that are only told of something. Each runs as an activity, which is retried until the hook returns.
import { Context, log } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { Activities } from '../../protocol/internal/activities';
import type { Approval } from '../../protocol/public';
import { withHeartbeats } from '../runtime/heartbeat';
import { leaveToAnotherWorker } from '../runtime/other-worker';
import { backoffMs, describeWithCauses, retryAfter } from '../runtime/retry';
import type { WorkerState } from '../runtime/worker-state';
import { readMessages, readValue } from '../runtime/workflow-access';
import { parseContext } from './context';
import { runHook, type HookEvent, type Listener } from './run-hook';

const MIN_ATTEMPTS = 3;

type Request<Name extends keyof Activities> = Parameters<Activities[Name]>[0];

interface Audience {
  /** The first of these that has the hook is told. */
  agents: string[];
  /** The agent whose pinned definition has the hook, if one has. */
  hookOwner?: string;
  context?: unknown;
}

/** A sub-agent's request goes to the nearest agent, from itself upward, that has the hook. */
export function notify(worker: WorkerState, { key, ...audience }: Request<'claudeAgent.notify'>): Promise<void> {
  return tell(worker, audience, 'onApprovalRequest', () => readValue<Approval>({ name: 'held', key }));
}

export function archive(
  worker: WorkerState,
  { agent, context, key, hookOwner, from = 0, ...range }: Request<'claudeAgent.archive'>,
): Promise<void> {
  return tell(worker, { agents: [agent], hookOwner, context }, 'onCompact', async () => ({
    messages: await readMessages(from, range),
    summary: await readValue<string>({ name: 'held', key }),
  }));
}

export async function turnEnded(
  worker: WorkerState,
  { agent, context, conversationId, turn, retryForMs }: Request<'claudeAgent.turnEnded'>,
): Promise<void> {
  const { attempt, scheduledTimestampMs } = Context.current().info;
  // The attempts count too, because the time may have passed while no worker ran.
  if (attempt > MIN_ATTEMPTS && Date.now() - scheduledTimestampMs > retryForMs)
    throw ApplicationFailure.nonRetryable('onTurnEnd kept failing for longer than limits.blockedFor.');
  await tell(worker, { agents: [agent], hookOwner: agent, context }, 'onTurnEnd', () => ({ turn, conversationId }));
}

async function tell<Name extends Listener>(
  worker: WorkerState,
  { agents, hookOwner, context }: Audience,
  name: Name,
  readEvent: () => HookEvent<Name> | Promise<HookEvent<Name>>,
): Promise<void> {
  if (hookOwner !== undefined && !worker.agents.get(hookOwner)?.[name])
    leaveToAnotherWorker(worker, { agent: hookOwner, lacks: name }, Infinity);
  const agent = agents.map((each) => worker.agents.get(each)).find((each) => each?.[name]);
  if (!agent) return;
  await withHeartbeats(worker, async ({ signal }) => {
    try {
      const parsed = await parseContext(agent, context);
      // A context that no longer fits is passed as it is, so that the news is not lost.
      const event = { ...(await readEvent()), context: 'value' in parsed ? parsed.value : context };
      await runHook(agent, name, event, signal);
    } catch (error) {
      signal.throwIfAborted();
      log.warn(`${name} failed, and will be retried`, { error });
      throw retryAfter(worker, 'HookFailed', describeWithCauses(error), backoffMs(Context.current().info.attempt, 500));
    }
  });
}
